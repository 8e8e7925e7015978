<script setup lang="ts">
import { Download } from '@lucide/vue'
import { defineAsyncComponent, ref } from 'vue'
import { path, type Schemas } from '../api/client'
import { download } from '../api/transfer'
import { t } from '../i18n'
import { useAction } from '../state/useAction'
import ErrorNote from '../ui/ErrorNote.vue'
import IconButton from '../ui/IconButton.vue'
import ModalDialog from '../ui/ModalDialog.vue'
import PassageInText from './PassageInText.vue'
import { placeOf } from './place'

const PdfPages = defineAsyncComponent(() => import('./PdfPages.vue'))

const props = defineProps<{ found: Schemas['Found']; scope?: Schemas['Scope'] }>()
const isPdf = props.found.positions.length > 0
const showsPdf = ref(isPdf)
const address =
  path`/v1/knowledge/${props.found.base}/documents/${props.found.document_id}` +
  (isPdf ? '/highlighted' : '/content')
const query = { scope: props.scope, chunks: isPdf ? props.found.chunk : undefined }
const action = useAction()
</script>

<template>
  <ModalDialog :title="found.document" drawer>
    <div class="row">
      <small class="grow">{{ [found.base, placeOf(found)].filter(Boolean).join(' · ') }}</small>
      <template v-if="isPdf">
        <button class="chip" :aria-pressed="showsPdf" @click="showsPdf = true">PDF</button>
        <button class="chip" :aria-pressed="!showsPdf" @click="showsPdf = false">{{ t('Text') }}</button>
      </template>
      <IconButton
        :icon="Download"
        :label="t('Download')"
        @click="action.run(() => download(address, query))"
      />
    </div>
    <ErrorNote :error="action.error" />
    <PdfPages
      v-if="showsPdf"
      :address
      :query
      :first-page="found.page ?? 1"
      :top="found.positions[0]?.[1] ?? 0"
    />
    <PassageInText v-else :found :scope />
  </ModalDialog>
</template>
