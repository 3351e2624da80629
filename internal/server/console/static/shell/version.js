// A type's versions, which are written as major.minor.

/** @param {string} version such as "2.1" */
export const majorOf = version => Number.parseInt(version, 10);
