<script setup lang="ts">
import { reactive } from 'vue'
import { api, body, type Schemas } from '../api/client'
import { keepKey } from '../api/key'
import { identify, identity } from '../api/session'
import { t } from '../i18n'
import FormDialog from '../ui/FormDialog.vue'
import { KEY_KINDS } from './keyKinds'

const emit = defineEmits<{ made: [key: string] }>()
// Any other first key would lock this browser's admin out.
const isFirst = identity.value?.local_mode
const draft = reactive({ kind: (isFirst ? 'admin' : 'user') as Schemas['KeyKind'], name: '', lastDay: '' })

async function make() {
  const { kind, name, lastDay } = draft
  const expiry = lastDay ? new Date(`${lastDay}T23:59:59`).toISOString() : undefined
  const made = await body(
    api.POST('/v1/keys', {
      body: { kind, name, user: kind === 'user' ? name : undefined, expires_at: expiry },
    }),
  )
  if (isFirst) keepKey(made.key!, false)
  emit('made', made.key!)
  await identify()
}
</script>

<template>
  <FormDialog :title="t('New key')" :verb="t('Create')" :submit="make">
    <p v-if="isFirst" class="note busy">
      {{
        t(
          'The first key ends local mode for good: from then on, everyone needs one. This tab will be signed in with it.',
        )
      }}
    </p>
    <label>
      {{ draft.kind === 'user' ? t('User name') : t('Name') }}
      <input v-model.trim="draft.name" required />
    </label>
    <label>
      {{ t('Kind') }}
      <select v-model="draft.kind" :disabled="isFirst">
        <option v-for="({ name }, kind) in KEY_KINDS" :key="kind" :value="kind">{{ t(name) }}</option>
      </select>
      <small>{{ t(KEY_KINDS[draft.kind].meaning) }}</small>
    </label>
    <label>
      <span>
        {{ t('Last day') }}
        <small>{{ t('optional') }}</small>
      </span>
      <input v-model="draft.lastDay" type="date" />
    </label>
  </FormDialog>
</template>
