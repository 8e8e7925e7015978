<script setup lang="ts">
import { shallowRef } from 'vue'
import type { Schemas } from '../api/client'
import { t } from '../i18n'
import ToolTrial from './ToolTrial.vue'

defineProps<{ tools: Schemas['ToolSpec'][]; canTry: boolean }>()
const tried = shallowRef<Schemas['ToolSpec']>()
</script>

<template>
  <template v-if="tools.length">
    <h2>{{ t('Tools') }}</h2>
    <ul class="list">
      <li v-for="tool in tools" :key="tool.name" class="row">
        <div class="grow">
          <p>{{ tool.name }}</p>
          <small>{{ tool.description }}</small>
        </div>
        <button v-if="canTry" :aria-label="t('Try {name}', { name: tool.name })" @click="tried = tool">
          {{ t('Try') }}
        </button>
      </li>
    </ul>
  </template>
  <ToolTrial v-if="tried" :tool="tried" @close="tried = undefined" />
</template>
