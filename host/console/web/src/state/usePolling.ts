import { onScopeDispose } from 'vue'

/** Calls `refresh` now and then, while it is wanted and the page is in view. */
export function usePolling(refresh: () => Promise<unknown>, wanted: () => unknown, milliseconds = 1500) {
  let pending = false
  const timer = setInterval(() => {
    if (pending || document.hidden || !wanted()) return
    pending = true
    void refresh().finally(() => (pending = false))
  }, milliseconds)
  onScopeDispose(() => clearInterval(timer))
}
