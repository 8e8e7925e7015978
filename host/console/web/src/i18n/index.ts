import { watchEffect } from 'vue'
import { useStored } from '../state/useStored'
import { chinese } from './chinese'

/** A text is named by its English, so one with no translation fails the type check. */
export type Phrase = keyof typeof chinese

export const language = useStored('language', navigator.language.startsWith('zh') ? 'zh-CN' : 'en')
watchEffect(() => (document.documentElement.lang = language.value))

export function t(phrase: Phrase, values: Record<string, string | number> = {}): string {
  const text = language.value === 'zh-CN' ? chinese[phrase] : phrase
  return text.replace(/\{(\w+)\}/g, (_, name: string) => String(values[name]))
}
