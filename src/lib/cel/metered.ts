import type { ASTNode } from '@marcbachmann/cel-js';

/** A macro that gives its argument, and charges for its size. */
export const PAID = 'paid';
/** Stand in for functions whose cost the size of their arguments does not bound. */
export const BOUNDED = { matches: 'bounded_matches', join: 'bounded_join' } as const;

/** A function that gives its argument, and charges steeply for its length. */
export const BRIEF = 'brief';
/** These search for their first argument or parse it, in time that grows faster than its length. */
const NEEDS_BRIEF = /^(contains|indexOf|lastIndexOf|split|replace|duration|timestamp|u?int|double|get[A-Z]\w+)$/;

/** Their first argument names a variable. */
const BINDERS = ['all', 'exists', 'exists_one', 'map', 'filter', 'bind'];

/** Prints an expression so that each operand and each turn of a loop is paid for. `onPattern` gets those of `matches`. */
export function metered(root: ASTNode, onPattern: (pattern: ASTNode) => void): string {
  const paid = (node: ASTNode) => `${PAID}(${print(node)})`;
  const allPaid = (nodes: readonly ASTNode[]) => nodes.map(paid).join(', ');

  const argumentsOf = (name: string, args: readonly ASTNode[]) =>
    args
      .map((node, index) => (index === 0 && NEEDS_BRIEF.test(name) ? `${BRIEF}(${paid(node)})` : paid(node)))
      .join(', ');

  function method(name: string, receiver: ASTNode, args: readonly ASTNode[]): string {
    const [first, ...rest] = args;
    if (first && BINDERS.includes(name)) {
      return `${name === 'bind' ? print(receiver) : paid(receiver)}.${name}(${print(first)}, ${allPaid(rest)})`;
    }
    if (receiver.op === 'id' && receiver.args === 'sets') return `sets_${name}(${allPaid(args)})`;
    if (first && name === 'matches') onPattern(first);
    const called = args.length === 1 && Object.hasOwn(BOUNDED, name) ? BOUNDED[name as keyof typeof BOUNDED] : name;
    return `${paid(receiver)}.${called}(${argumentsOf(name, args)})`;
  }

  function call(name: string, args: readonly ASTNode[]): string {
    const [first, ...rest] = args;
    if (first && name === 'matches') return method(name, first, rest);
    if (name !== 'has') return `${name}(${argumentsOf(name, args)})`;
    // The library's `has` takes only a chain of names, and CEL's also `has(list[0].field)`.
    if (first?.op === '.' && rest.length === 0) return `${print(first.args[0])}.?${first.args[1]}.hasValue()`;
    return `has(${args.map(print).join(', ')})`;
  }

  function print(node: ASTNode): string {
    switch (node.op) {
      case 'value':
        return `(${node.input.slice(node.start, node.end)})`;
      case 'id':
        return node.args;
      case '.':
      case '.?':
        return `${print(node.args[0])}${node.op}${node.args[1]}`;
      case '[]':
      case '[?]':
        return `${print(node.args[0])}${node.op.slice(0, -1)}${paid(node.args[1])}]`;
      case 'call':
        return call(...node.args);
      case 'rcall':
        return method(...node.args);
      case 'list':
        return `[${allPaid(node.args)}]`;
      case 'map':
        return `{${node.args.map(([key, value]) => `${paid(key)}: ${paid(value)}`).join(', ')}}`;
      case '?:':
        return `(${paid(node.args[0])} ? ${print(node.args[1])} : ${print(node.args[2])})`;
      case '!_':
      case '-_':
        return `(${node.op[0]}${paid(node.args)})`;
      default:
        return `(${paid(node.args[0])} ${node.op} ${paid(node.args[1])})`;
    }
  }

  return print(root);
}
