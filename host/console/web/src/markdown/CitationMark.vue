<script setup lang="ts">
import { computed, inject } from 'vue'
import { t } from '../i18n'
import { CITATIONS } from './citations'

const props = defineProps<{ text: string }>()
const citations = inject(CITATIONS, undefined)
const numbers = computed(() => props.text.slice(1, -1).split(',').map(Number))
</script>

<template>
  <template v-if="citations && numbers.every(citations.titleOf)">
    <button
      v-for="number in numbers"
      :key="number"
      class="citation"
      :title="citations.titleOf(number)"
      :aria-label="t('Source {number}', { number })"
      @click="citations.open(number)"
    >
      {{ number }}
    </button>
  </template>
  <template v-else>{{ text }}</template>
</template>
