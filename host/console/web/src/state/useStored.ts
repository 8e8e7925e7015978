import { ref, watch } from 'vue'

/** A preference that this browser keeps. */
export function useStored(name: string, initial: string) {
  const value = ref(localStorage.getItem(`pooka.${name}`) ?? initial)
  watch(value, (now) => localStorage.setItem(`pooka.${name}`, now))
  return value
}
