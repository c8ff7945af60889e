// Starts the console, and starts it again whenever the token changes.
import { events, forgetToken, hasToken } from './api.js';
import { closeDialogs } from './dialog.js';
import { showLogin } from './login.js';
import { onPulse, startPulse } from './pulse.js';
import { showShell } from './shell.js';

let session = new AbortController();

function start() {
  const { signal } = (session = new AbortController());
  const answered = new AbortController();
  // The first answer says whether a token is needed, and whether it may change anything.
  onPulse(() => {
    answered.abort();
    showShell(signal, () => signOut(false));
  }, AbortSignal.any([signal, answered.signal]));
  events.addEventListener('unauthorized', () => signOut(hasToken()), { signal });
  startPulse(signal);
}

/** @param {boolean} isForced */
function signOut(isForced) {
  session.abort();
  closeDialogs();
  forgetToken();
  showLogin(isForced, () => session.signal.aborted && start());
}

start();
