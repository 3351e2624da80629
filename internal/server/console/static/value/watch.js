// Follows one topic.
import { url } from '../shell/api.js';
import { parseObject } from '../shell/json.js';
import { follow } from '../shell/stream.js';

/**
 * @typedef {object} TopicState
 * @property {import('../shell/json.js').ApiObject | null} entry null if there is no readable value
 * @property {boolean} isDamaged
 * @property {boolean} isLive false while the watch reconnects
 */

/**
 * Watches a topic until signal is aborted. A watch first sends the current value, if there is one, and then "synced".
 * So only after "synced" is it known that a topic is empty.
 * @param {string} topic
 * @param {AbortSignal} signal
 * @param {TopicState} initial
 * @param {(state: TopicState) => void} onChange
 */
export function watchTopic(topic, signal, initial, onChange) {
  let reported = initial;
  let state = initial;
  return follow(() => url(['watch'], { match: topic }), signal, (event, data = '') => {
    switch (event) {
      case 'open':
      case 'reset':
        state = { entry: null, isDamaged: false, isLive: false };
        break;
      case 'put':
        state = { ...state, entry: parseObject(data), isDamaged: false };
        break;
      case 'delete':
      case 'unreadable':
        state = { ...state, entry: null, isDamaged: event === 'unreadable' };
        break;
      case 'synced':
        state = { ...state, isLive: true };
        break;
      case 'stale':
        state = { ...state, isLive: false };
        onChange({ ...reported, isLive: false });
        return;
      default:
        return;
    }
    if (!state.isLive) return;
    reported = state;
    onChange(state);
  });
}
