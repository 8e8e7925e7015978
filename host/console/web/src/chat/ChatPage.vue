<script setup lang="ts">
import { ArrowDown } from '@lucide/vue'
import { computed, useTemplateRef, watch, watchEffect } from 'vue'
import { useRoute } from 'vue-router'
import type { Schemas } from '../api/client'
import { t } from '../i18n'
import MenuButton from '../shell/MenuButton.vue'
import ErrorNote from '../ui/ErrorNote.vue'
import IconButton from '../ui/IconButton.vue'
import LoadState from '../ui/LoadState.vue'
import ChatTurn from './ChatTurn.vue'
import { useConversations } from './conversations'
import LocalModelNotes from './LocalModelNotes.vue'
import MessageBox from './MessageBox.vue'
import type { Turn } from './turns'
import { useChat } from './useChat'
import { useChoices } from './useChoices'
import { useStickToEnd } from './useStickToEnd'

const props = defineProps<{ id?: string }>()
const chat = useChat(() => props.id || undefined)
const { turns, busy } = chat
const { chosen, offered, request } = useChoices(chat.latestRun)
const { stuck, toEnd, onScroll } = useStickToEnd(useTemplateRef('scroller'))
const conversations = useConversations()
const isNew = computed(() => turns.value?.length === 0)

chosen.base = String(useRoute().query.knowledge ?? '')
watch(() => props.id, toEnd)
watchEffect(() => (document.title = conversations.value?.find((it) => it.id === props.id)?.title ?? 'Pooka'))

async function send(text: string, files: Schemas['AttachedFile'][] = []) {
  await chat.send(text, files, request.value)
  toEnd()
}

function carryOn({ run, prompt }: Turn) {
  if (run?.status === 'interrupted') return chat.resume(run)
  return run?.error && prompt ? send(prompt.content, prompt.files) : send(t('Continue'))
}
</script>

<template>
  <div class="chat" :class="{ new: isNew }">
    <header class="row">
      <MenuButton />
      <select v-model="chosen.agent" class="quiet agent" :aria-label="t('Agent')">
        <option v-for="{ name } in offered.value?.agents" :key="name ?? ''">{{ name }}</option>
      </select>
      <select v-model="chosen.model" class="quiet" :aria-label="t('Model')">
        <option value="">{{ t('Default model') }}</option>
        <option v-for="name in offered.value?.models" :key="name">{{ name }}</option>
      </select>
    </header>
    <div ref="scroller" class="scroller" @scroll.passive="onScroll">
      <div class="stack column thread">
        <div v-if="isNew" class="stack tight welcome">
          <h1>{{ t('What can I help with?') }}</h1>
          <p class="muted">{{ offered.value?.agents.find((it) => it.name === chosen.agent)?.description }}</p>
        </div>
        <button v-if="turns.more" class="quiet" @click="turns.more()">
          {{ t('Show earlier messages') }}
        </button>
        <LoadState v-slot="{ value }" :of="{ ...turns, more: undefined }">
          <ChatTurn v-for="turn in value" :key="turn.key" :turn :is-last="turn === value.at(-1)" :carry-on />
        </LoadState>
      </div>
    </div>
    <div class="stack tight column bottom">
      <IconButton v-if="!stuck" class="to-end" :icon="ArrowDown" :label="t('Go to the end')" @click="toEnd" />
      <ErrorNote :error="offered.error">
        <button @click="offered.reload()">{{ t('Try again') }}</button>
      </ErrorNote>
      <p v-if="offered.value?.models.length === 0" class="note busy">
        <span class="grow">{{ t('No model is connected yet.') }}</span>
        <RouterLink to="/settings/models" class="button primary">{{ t('Connect a model') }}</RouterLink>
      </p>
      <LocalModelNotes
        v-if="offered.value?.hasLocal"
        :is-built-in="offered.value.hasBuiltIn"
        :answering="busy"
      />
      <MessageBox :ready="!!turns.value" :answering="busy" :send :stop="chat.stop">
        <select
          v-if="offered.value?.bases.length"
          v-model="chosen.base"
          class="quiet"
          :aria-label="t('Knowledge base')"
        >
          <option value="">{{ t('Knowledge: automatic') }}</option>
          <option v-for="name in offered.value.bases" :key="name">{{ name }}</option>
        </select>
      </MessageBox>
    </div>
  </div>
</template>

<style scoped>
.chat {
  display: flex;
  flex-direction: column;
  height: 100%;
}
header {
  gap: 0.1rem;
  padding: 0.6rem 0.75rem;
}
.agent {
  color: var(--text);
  font-weight: 600;
}
.column {
  width: min(48rem, 100%);
  margin: 0 auto;
  padding: 0 1rem;
}
.thread {
  gap: 1.25rem;
  padding-block: 0.75rem 1.5rem;
}
.bottom {
  position: relative;
  padding-bottom: 1rem;
}
.bottom select {
  font-size: 0.8125rem;
}
.welcome {
  text-align: center;
}
.welcome h1 {
  font-size: 1.75rem;
}
.new .scroller {
  align-content: center;
}
.to-end {
  position: absolute;
  top: -3rem;
  left: calc(50% - 1.125rem);
  border-color: var(--line-strong);
  border-radius: 50%;
  background: var(--raised);
}
@media not (max-width: 48rem) {
  .new .scroller {
    align-content: end;
  }
  .new .bottom {
    flex: 1.45;
  }
}
</style>
