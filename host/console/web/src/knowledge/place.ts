import { t } from '../i18n'

/** Where a passage stands in its document, in words. */
export function placeOf({ page, section }: { page?: number | null; section?: string[] }) {
  return [page && t('Page {page}', { page }), section?.join(' › ')].filter(Boolean).join(' · ')
}
