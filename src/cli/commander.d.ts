// Commander's own stricter types, which infer each command's flags from their definitions.
declare module 'commander' {
  export * from '@commander-js/extra-typings';
}
