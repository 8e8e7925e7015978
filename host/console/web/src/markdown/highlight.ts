import { common, createLowlight } from 'lowlight'
import { h, type VNodeChild } from 'vue'

const lowlight = createLowlight(common)
type Node = ReturnType<typeof lowlight.highlight>['children'][number]

export function highlight(code: string, language: string): VNodeChild {
  return lowlight.registered(language) ? lowlight.highlight(language, code).children.map(render) : code
}

function render(node: Node): VNodeChild {
  if (node.type === 'element')
    return h('span', { class: node.properties.className }, node.children.map(render))
  return node.type === 'text' ? node.value : null
}
