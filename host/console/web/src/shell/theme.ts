import { watchEffect } from 'vue'
import { useStored } from '../state/useStored'

export const theme = useStored('theme', 'system')
watchEffect(() => (document.documentElement.dataset.theme = theme.value))
