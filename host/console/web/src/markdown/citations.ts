import type { InjectionKey } from 'vue'

/** Provided by an answer, so that `[1]` in its text can open its source. */
export const CITATIONS: InjectionKey<{
  titleOf(number: number): string | undefined
  open(number: number): void
}> = Symbol('citations')
