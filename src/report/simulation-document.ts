import {
  type Block,
  code,
  joined,
  list,
  note,
  paragraph,
  section,
  state,
  strong,
  type Text,
  table,
} from './document.ts';
import type { OutageField } from './losses.ts';
import { type Impact, isDown, moves, type Outage } from './outage.ts';
import { changedTargetsText, counted, namesText, number, objectText, replicasOf, targetsText } from './words.ts';

const lossText = ({ lose }: Outage): Text => joined(lose.map(({ field, value }) => [`${field} `, code(value)]));

function resultText({ summary }: Outage): Text {
  return summary.cannotSurvive
    ? state('bad', `${counted(summary.cannotSurvive, 'workload')} cannot survive`)
    : state('good', 'Survives');
}

function atOnce(impact: Impact): Text {
  if (isDown(impact)) return state('bad', 'down');
  const [left, all] = [replicasOf(impact.remaining), replicasOf(impact.before)];
  return state(
    'warn',
    all ? `${left} of ${all} replicas left` : `on ${impact.remaining.length} of ${impact.before.length} clusters`,
  );
}

function byItself({ automaticAfterSeconds: seconds }: Impact): Text {
  if (seconds === undefined) return state('warn', 'no');
  const delay = seconds % 60 ? counted(seconds, 'second') : counted(seconds / 60, 'minute');
  return state('good', seconds ? `yes, after ${delay}` : 'yes, at once');
}

export function outageDocument(outage: Outage): Block[] {
  const { summary, changes, lostClusters } = outage;
  const fitting = changes.filter((impact) => impact.fits);
  const unfit = changes.filter((impact) => !impact.fits);
  const moving = fitting.filter(moves);
  const staying = fitting.filter((impact) => !moves(impact));
  const named = {
    Workload: ({ resource }: Impact) => objectText(resource),
    Source: ({ source = '' }: Impact) => source,
    'At once': atOnce,
  };
  return [
    paragraph(
      strong('Losing '),
      lossText(outage),
      ` takes ${counted(lostClusters.length, 'cluster')}: `,
      namesText(lostClusters),
      '.',
    ),
    paragraph(
      resultText(outage),
      `. ${counted(summary.affected, 'workload')} affected, ${number(summary.down)} down at once, `,
      `${counted(summary.replicasLost, 'replica')} lost, ${counted(summary.automatic, 'move')} with nobody acting.`,
    ),
    ...section(
      'Does not fit on what is left',
      table('workload', unfit, {
        ...named,
        Survives: ({ survives }) => (survives ? state('good', 'yes, a whole copy remains') : state('bad', 'no')),
        Why: ({ message }) => message,
      }),
    ),
    ...section(
      'Moves if failed over',
      table('workload', moving, {
        ...named,
        Before: ({ before, after }) => changedTargetsText(before, after),
        After: ({ before, after }) => changedTargetsText(after, before),
        'By itself': byItself,
      }),
    ),
    ...section(
      'Keeps running elsewhere',
      table('workload', staying, { ...named, Where: ({ remaining }) => targetsText(remaining) }),
    ),
    ...noticesOf([outage]),
    ...(moving.some((impact) => !impact.automatic)
      ? [note('To fail over what does not move by itself, taint the lost clusters NoExecute or take them out of Git.')]
      : []),
  ];
}

export function survivalDocument(field: OutageField, outages: readonly Outage[]): Block[] {
  const casualties = outages.flatMap((outage) =>
    outage.changes.filter((impact) => !impact.survives).map((impact) => ({ outage, impact })),
  );
  const lost = (outage: Outage) => namesText(outage.lose.map(({ value }) => value));
  return [
    ...table('outage', outages, {
      [field]: lost,
      Clusters: ({ lostClusters }) => number(lostClusters.length),
      Affected: ({ summary }) => number(summary.affected),
      'Down at once': ({ summary }) => number(summary.down),
      'Replicas lost': ({ summary }) => number(summary.replicasLost),
      'Move by themselves': ({ summary }) => number(summary.automatic),
      Result: resultText,
    }),
    ...section(
      'Cannot survive',
      table('workload', casualties, {
        [field]: ({ outage }) => lost(outage),
        Workload: ({ impact }) => objectText(impact.resource),
        Source: ({ impact }) => impact.source ?? '',
        Why: ({ impact }) => impact.message,
      }),
    ),
    ...noticesOf(outages),
  ];
}

function noticesOf(outages: readonly Outage[]): Block[] {
  const notices = [...new Set(outages.flatMap(({ notices }) => notices))];
  return section('The daemon would warn', list('warning', notices, String));
}
