<script setup lang="ts">
import type { Token } from 'marked'
import { onUnmounted, shallowRef, watch } from 'vue'
import { GrowingText } from './lexer'
import { render } from './render'

const props = defineProps<{ text: string }>()
const growing = new GrowingText()
const blocks = shallowRef(growing.blocks(props.text))

/** Vue skips a block whose token is the same object as before. */
const MarkdownBlock = ({ token }: { token: Token }) => render(token)
MarkdownBlock.props = ['token']

let timer: number | undefined
watch(
  () => props.text,
  (text) => {
    // One very long block costs more to draw, so it is drawn less often.
    const pause = Math.min(500, 30 + growing.openLength(text) / 100)
    timer ??= setTimeout(() => {
      timer = undefined
      blocks.value = growing.blocks(props.text)
    }, pause)
  },
)
onUnmounted(() => clearTimeout(timer))
</script>

<template>
  <div class="prose"><MarkdownBlock v-for="(token, index) in blocks" :key="index" :token /></div>
</template>
