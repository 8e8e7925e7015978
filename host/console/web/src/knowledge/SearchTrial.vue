<script setup lang="ts">
import { ref, shallowRef } from 'vue'
import { api, body, type Schemas } from '../api/client'
import { t } from '../i18n'
import { useAction } from '../state/useAction'
import ErrorNote from '../ui/ErrorNote.vue'
import { placeOf } from './place'
import SourceViewer from './SourceViewer.vue'

const props = defineProps<{ base: string; scope: Schemas['Scope'] }>()
const query = ref('')
const mode = ref<Schemas['SearchMode']>('hybrid')
const answer = shallowRef<Schemas['Results']>()
const opened = shallowRef<Schemas['Found']>()
const action = useAction()

async function search() {
  answer.value = undefined
  answer.value = await body(
    api.POST('/v1/knowledge/{base}/search', {
      params: { path: { base: props.base }, query: { scope: props.scope } },
      body: { query: query.value, mode: mode.value },
    }),
  )
}
</script>

<template>
  <form class="row" role="search" @submit.prevent="action.run(search)">
    <input
      v-model="query"
      type="search"
      class="grow"
      required
      :placeholder="t('Try a search')"
      :aria-label="t('Try a search')"
    />
    <select v-model="mode" :aria-label="t('Search by')">
      <option value="hybrid">{{ t('Hybrid') }}</option>
      <option value="keyword">{{ t('Keywords') }}</option>
      <option value="vector">{{ t('Meaning') }}</option>
    </select>
    <button :disabled="action.busy">{{ t('Search') }}</button>
  </form>
  <ErrorNote :error="action.error" />
  <template v-if="answer && query">
    <p v-for="warning in answer.warnings" :key="warning" class="note busy">{{ warning }}</p>
    <p v-if="!answer.results.length" class="note">{{ t('Nothing matches. Try other words.') }}</p>
    <div v-for="(found, index) in answer.results" :key="index" class="card stack tight">
      <div class="row wrap">
        <button class="chip" @click="opened = found">
          <span class="clip">{{ found.document }}</span>
        </button>
        <small class="grow clip">{{ placeOf(found) }}</small>
        <span class="badge">{{ found.score.toFixed(2) }}</span>
      </div>
      <p class="excerpt">{{ found.text }}</p>
    </div>
  </template>
  <SourceViewer v-if="opened" :found="opened" :scope @close="opened = undefined" />
</template>

<style scoped>
.excerpt {
  display: -webkit-box;
  overflow: hidden;
  -webkit-box-orient: vertical;
  -webkit-line-clamp: 4;
}
</style>
