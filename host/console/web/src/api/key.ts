import { ref } from 'vue'

const NAME = 'pooka.key'

/** True once the server has asked for a key, or refused the one we have. */
export const needsKey = ref(false)

export function authorization(): Record<string, string> {
  const key = sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME)
  return key ? { authorization: `Bearer ${key}` } : {}
}

export function keepKey(key: string, pastThisTab: boolean) {
  forgetKey()
  const storage = pastThisTab ? localStorage : sessionStorage
  storage.setItem(NAME, key)
}

export function forgetKey() {
  sessionStorage.removeItem(NAME)
  localStorage.removeItem(NAME)
}
