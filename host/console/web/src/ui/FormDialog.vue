<script setup lang="ts">
import { t } from '../i18n'
import { useAction } from '../state/useAction'
import ErrorNote from './ErrorNote.vue'
import ModalDialog from './ModalDialog.vue'

defineProps<{ title: string; verb: string; submit: () => Promise<unknown>; disabled?: boolean }>()
defineEmits<{ close: [] }>()
const action = useAction()
</script>

<template>
  <ModalDialog :title @close="$emit('close')">
    <form class="stack" @submit.prevent="action.run(submit)">
      <slot />
      <ErrorNote :error="action.error" />
      <div class="row end">
        <button type="button" @click="$emit('close')">{{ t('Cancel') }}</button>
        <button class="primary" :disabled="disabled || action.busy">
          <span v-if="action.busy" class="spinner" />
          {{ verb }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>
