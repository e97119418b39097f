export const FIELD_MANAGER = 'berth';
export const SCHEDULER_NAME = 'berth';
export const KARMADA_SCHEDULER = 'default-scheduler';

/** A label on what Berth writes. It narrows watches; ownership is decided by bindings and managed fields. */
export const MANAGED_LABEL = 'berth.dev/managed';
/** On a delivered object: a digest of the manifest as Berth last applied it. */
export const HASH_ANNOTATION = 'berth.dev/hash';
/** On a delivered object or a binding: the id of the installation that wrote it. It is no part of the hash. */
export const INSTALLATION_ANNOTATION = 'berth.dev/installation';
/** On a manifest, set by users: `delete` lets a protected kind be removed, `release` leaves any object behind. */
export const ON_REMOVAL_ANNOTATION = 'berth.dev/on-removal';
