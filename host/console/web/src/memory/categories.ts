import type { Schemas } from '../api/client'
import type { Phrase } from '../i18n'

export const CATEGORIES: Record<Schemas['Category'], Phrase> = {
  user: 'About you',
  preference: 'Preference',
  project: 'Project',
  reference: 'Reference',
}
