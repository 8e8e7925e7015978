import { shallowReactive } from 'vue'

/** Something the user set off: whether it is under way, and why it failed. */
export function useAction() {
  const action = shallowReactive({
    busy: false,
    error: undefined as unknown,
    async run(work: () => Promise<unknown>) {
      action.busy = true
      action.error = undefined
      try {
        await work()
      } catch (error) {
        action.error = error
      } finally {
        action.busy = false
      }
    },
  })
  return action
}
