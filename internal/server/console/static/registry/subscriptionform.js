// The form that makes a subscription, or edits one.
import { actionForm } from '../shell/actions.js';
import { get, send } from '../shell/api.js';
import { card, el, field, heading, href, link, notice, row, textInput } from '../shell/dom.js';
import { goWithOutcome } from './parts.js';
import { changesBetween, latestToChange, refuseTakenName } from './save.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Subscription } from './model.js' */

/** @param {Visit} visit */
export function newSubscriptionPage(visit) {
  return [heading('New subscription'), subscriptionForm(visit)];
}

/** @param {Visit} visit */
export async function editSubscriptionPage(visit) {
  const subscription = await get(['subscriptions', visit.name], {}, visit.signal);
  return [heading(`Edit ${visit.name}`), subscriptionForm(visit, subscription)];
}

/**
 * Returns the settings that can change once a subscription exists.
 * @param {Subscription} subscription
 */
const settingsOf = ({ lease, max_deliveries }) => ({ lease, max_deliveries });

/**
 * @param {Visit} visit
 * @param {Subscription} [opened] is absent for a new subscription
 */
function subscriptionForm(visit, opened) {
  const name = textInput('name', '', { required: true });
  const pattern = textInput('pattern', '', { required: true, class: 'mono' });
  const start = el('select', { id: 'start' },
    el('option', { value: 'current' }, 'Every stored value'),
    el('option', { value: 'now' }, 'The next change'));
  const lease = textInput('lease', opened?.lease);
  const maxDeliveries = textInput('max_deliveries', opened?.max_deliveries, { type: 'number', min: 1 });
  const read = () => ({
    lease: lease.value.trim() || undefined,
    max_deliveries: maxDeliveries.valueAsNumber || undefined,
  });
  let isEdited = false;
  visit.guard(() => isEdited);

  async function create() {
    const path = ['subscriptions', name.value.trim()];
    await refuseTakenName(path, 'subscription');
    return send('PUT', path, { json: { pattern: pattern.value.trim(), start: start.value, ...read() } });
  }

  /** @param {Subscription} subscription */
  async function change(subscription) {
    const path = ['subscriptions', subscription.name];
    const changes = changesBetween(settingsOf(subscription), read());
    const latest = await latestToChange(path, subscription, settingsOf, changes);
    return latest && send('PUT', path, { json: { ...latest, ...changes } });
  }

  async function save() {
    const stored = await (opened ? change(opened) : create());
    if (!stored) return;
    isEdited = false;
    goWithOutcome(visit, href('subscriptions', stored.name), notice('good', 'Saved.'));
  }

  const form = actionForm(save,
    !opened && [
      field('Name', name),
      field('Pattern', pattern, 'The topics to deliver, such as Site.*.Info. It cannot change later.'),
      field('Start with', start),
    ],
    field('Lease', lease, 'How long a worker has a message to itself. It is 30s if empty.'),
    field('Most deliveries', maxDeliveries, 'After this many, a message becomes a dead letter. It is 10 if empty.'),
    row(el('button', { class: 'primary' }, 'Save'), link('Cancel', 'subscriptions', opened?.name)));
  form.addEventListener('input', () => { isEdited = true; });
  return el('div', { class: 'narrow-form' }, card(null, form));
}
