<script setup lang="ts">
import { Check, Copy } from '@lucide/vue'
import { ref } from 'vue'
import { t } from '../i18n'
import IconButton from './IconButton.vue'

const props = defineProps<{ text: string }>()
const copied = ref(false)

async function copy(event: Event) {
  if (isSecureContext) {
    await navigator.clipboard.writeText(props.text)
  } else {
    // A server on the local network often has no TLS, and then there is no `navigator.clipboard`.
    const button = event.currentTarget as HTMLElement
    const field = Object.assign(document.createElement('textarea'), { value: props.text })
    button.after(field)
    field.select()
    document.execCommand('copy')
    field.remove()
    button.focus()
  }
  copied.value = true
  setTimeout(() => (copied.value = false), 1500)
}
</script>

<template>
  <IconButton :icon="copied ? Check : Copy" :label="copied ? t('Copied') : t('Copy')" @click="copy" />
</template>
