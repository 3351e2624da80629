// What the console remembers for as long as the browser's tab lasts: the token, and drafts of unsaved edits.

/**
 * Who is signed in, as GET /v1/whoami says. A server without authentication gives no identity.
 * @typedef {{identity?: string, tenant: string, scopes: string[]}} User
 */

export const session = {
  /** @type {User | null} is set before any page is shown */
  user: null,

  /** @returns {string | null} the user's bearer token */
  get token() {
    return sessionStorage.getItem('token');
  },
  set token(value) {
    if (value) sessionStorage.setItem('token', value);
    else sessionStorage.removeItem('token');
  },
};

/**
 * Reports whether the user has a kind of scope, for any topic or subscription. Use it to hide what could only fail.
 * @param {'read' | 'write' | 'delegate' | 'work' | 'registry' | 'admin'} kind
 */
export function may(kind) {
  return session.user?.scopes.some(scope => scope === 'admin' || scope.split(':')[0] === kind) ?? false;
}

/**
 * Returns a place for unsaved text. The text outlasts navigation, a reload and an expired token, but not signing out.
 * @param {string} name says what is being edited, such as "schema of fleet.Reading"
 */
export function draft(name) {
  const key = JSON.stringify(['draft', session.user?.tenant, session.user?.identity, name]);
  return {
    /** @returns {string | null} */
    load: () => sessionStorage.getItem(key),
    /** @param {string} text */
    save: text => sessionStorage.setItem(key, text),
    discard: () => sessionStorage.removeItem(key),
  };
}
