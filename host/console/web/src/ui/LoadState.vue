<script setup lang="ts" generic="T">
import { t } from '../i18n'
import type { Load } from '../state/useLoad'
import ErrorNote from './ErrorNote.vue'

defineProps<{ of: Load<T>; empty?: string }>()
defineSlots<{ default(props: { value: T }): unknown }>()
</script>

<template>
  <ErrorNote :error="of.error">
    <button type="button" @click="of.reload()">{{ t('Try again') }}</button>
  </ErrorNote>
  <template v-if="of.value !== undefined">
    <p v-if="empty && Array.isArray(of.value) && !of.value.length" class="empty">{{ empty }}</p>
    <slot v-else :value="of.value" />
    <button v-if="of.more" type="button" class="quiet" @click="of.more()">{{ t('Show more') }}</button>
  </template>
  <p v-else-if="!of.error" class="empty" role="status">
    <span class="spinner" />
    {{ t('Loading…') }}
  </p>
</template>
