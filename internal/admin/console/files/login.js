// Asks for a token.
import { APIError, signIn } from './api.js';
import { h, update } from './dom.js';
import { failure, field, form, input, notice } from './parts.js';

/** @param {boolean} wasSignedIn @param {() => void} done */
export function showLogin(wasSignedIn, done) {
  const token = input({ type: 'password', id: 'token', required: true, autocomplete: 'current-password' });
  const report = h('div', {}, wasSignedIn && notice('warning', 'The gateway no longer takes your token.'));
  async function submit() {
    try {
      await signIn(token.value.trim());
      done();
    } catch (error) {
      update(report, error instanceof APIError && error.status === 401 ? notice('critical', 'That token is wrong.') : failure(error));
      token.select();
    }
  }
  document.title = 'Sign in · Pontoon';
  document.body.replaceChildren(h('main', { class: 'login' }, form({ class: 'card stack' }, submit,
    h('img', { src: 'console/logo.svg', alt: '', width: 44, height: 44 }),
    h('h1', {}, 'Sign in to Pontoon'),
    field('Token', token, 'The gateway’s admin.token, or its admin.read_token to look without changing. It is kept until this tab closes.'),
    report,
    h('button', { class: 'button primary' }, 'Sign in'))));
  token.focus();
}
