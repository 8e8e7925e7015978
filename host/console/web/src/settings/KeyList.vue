<script setup lang="ts">
import { Plus } from '@lucide/vue'
import { ref } from 'vue'
import { api, body, type Schemas } from '../api/client'
import { t } from '../i18n'
import { dateTime } from '../i18n/format'
import { confirm } from '../state/confirm'
import { useAction } from '../state/useAction'
import { usePages } from '../state/useLoad'
import CopyButton from '../ui/CopyButton.vue'
import ErrorNote from '../ui/ErrorNote.vue'
import LoadState from '../ui/LoadState.vue'
import ModalDialog from '../ui/ModalDialog.vue'
import StatusBadge from '../ui/StatusBadge.vue'
import KeyForm from './KeyForm.vue'
import { KEY_KINDS } from './keyKinds'

const keys = usePages(
  (after) => body(api.GET('/v1/keys', { params: { query: { after } } })),
  (page) => page.keys,
)
const making = ref(false)
const newKey = ref<string>()
const action = useAction()

function made(key: string) {
  making.value = false
  newKey.value = key
  void keys.reload()
}

async function revoke({ id, name }: Schemas['KeyInfo']) {
  if (!(await confirm(t('Whoever uses the key “{name}” will be locked out at once.', { name }), t('Revoke'))))
    return
  await api.DELETE('/v1/keys/{id}', { params: { path: { id } } })
  await keys.reload()
}
</script>

<template>
  <div class="row wrap">
    <p class="grow muted">{{ t('People and programs sign in with a key.') }}</p>
    <button class="primary" @click="making = true">
      <Plus />
      {{ t('New key') }}
    </button>
  </div>
  <ErrorNote :error="action.error" />
  <LoadState
    v-slot="{ value }"
    :of="keys"
    :empty="t('With no key, only this machine can reach the server. Make one to let others in.')"
  >
    <ul class="list">
      <li v-for="key in value" :key="key.id" class="row wrap">
        <div class="grow">
          <p>{{ key.name }}</p>
          <small>
            {{ key.namespace }}/{{ key.user }} ·
            {{ key.expires_at ? t('Until {time}', { time: dateTime(key.expires_at) }) : t('Never expires') }}
          </small>
        </div>
        <span class="badge">{{ t(KEY_KINDS[key.kind].name) }}</span>
        <StatusBadge v-if="key.revoked_at" status="revoked" />
        <StatusBadge v-else-if="key.expires_at && Date.parse(key.expires_at) < Date.now()" status="expired" />
        <button v-else @click="action.run(() => revoke(key))">{{ t('Revoke') }}</button>
      </li>
    </ul>
  </LoadState>
  <KeyForm v-if="making" @made="made" @close="making = false" />
  <ModalDialog v-if="newKey" :title="t('Your new key')" @close="newKey = undefined">
    <p>{{ t('Copy it now. It will not be shown again.') }}</p>
    <div class="row">
      <pre class="output grow">{{ newKey }}</pre>
      <CopyButton :text="newKey" />
    </div>
  </ModalDialog>
</template>
