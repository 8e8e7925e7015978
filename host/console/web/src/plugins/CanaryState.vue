<script setup lang="ts">
import { ref } from 'vue'
import type { Schemas } from '../api/client'
import { t } from '../i18n'
import { count, dateTime } from '../i18n/format'

const props = defineProps<{ trial: Schemas['TrialInfo'] }>()
defineEmits<{ share: [percent: number] }>()
const percent = ref(props.trial.canary_percent)
</script>

<template>
  <section class="card stack">
    <div class="row wrap">
      <strong class="grow">
        {{ t('The new build serves {percent}% of new runs', { percent: trial.canary_percent }) }}
      </strong>
      <small>{{ dateTime(trial.started_at) }}</small>
    </div>
    <table>
      <thead>
        <tr>
          <td />
          <th>{{ t('Requests') }}</th>
          <th>{{ t('Failures') }}</th>
        </tr>
      </thead>
      <tbody>
        <tr v-for="build in ['new', 'previous'] as const" :key="build">
          <td>{{ build === 'new' ? t('New build') : t('Previous build') }}</td>
          <td>{{ count(trial[build].exchanges) }}</td>
          <td>{{ count(trial[build].failures) }}</td>
        </tr>
      </tbody>
    </table>
    <form class="row wrap" @submit.prevent="$emit('share', percent)">
      <input
        v-model.number="percent"
        type="number"
        min="0"
        max="100"
        required
        :aria-label="t('Share of new runs, in percent')"
      />
      <button>{{ t('Set the share') }}</button>
      <button
        v-if="trial.canary_percent < 100"
        type="button"
        class="primary"
        @click="$emit('share', (percent = 100))"
      >
        {{ t('Promote') }}
      </button>
    </form>
  </section>
</template>
