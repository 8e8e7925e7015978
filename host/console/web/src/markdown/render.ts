// Turns Markdown tokens into Vue nodes. No HTML is ever parsed, so markup in the text stays text.
import type { MarkedToken, Token, Tokens } from 'marked'
import { h, type VNodeArrayChildren, type VNodeChild } from 'vue'
import { t } from '../i18n'
import CitationMark from './CitationMark.vue'
import CodeBlock from './CodeBlock.vue'

const SAFE_LINK = /^(https?:\/\/|mailto:)/i
const NAMED_ENTITIES: Record<string, string> = {
  amp: '&',
  lt: '<',
  gt: '>',
  quot: '"',
  apos: "'",
  nbsp: '\u00a0',
  copy: '©',
  mdash: '—',
  ndash: '–',
  hellip: '…',
  times: '×',
  rarr: '→',
  larr: '←',
}

export function render(given: Token): VNodeChild {
  const token = given as MarkedToken
  switch (token.type) {
    case 'paragraph':
      return h('p', all(token.tokens))
    case 'heading':
      return h(`h${token.depth}`, all(token.tokens))
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, all(token.tokens))
    case 'br':
    case 'hr':
      return h(token.type)
    case 'code':
      return h(CodeBlock, { code: token.text, language: token.lang?.split(/\s/)[0] })
    case 'codespan':
      return h('code', token.text)
    case 'list':
      return h(
        token.ordered ? 'ol' : 'ul',
        { start: token.start || undefined },
        token.items.map((item) => h('li', all(item.tokens))),
      )
    case 'checkbox':
      return h('input', { type: 'checkbox', checked: token.checked, disabled: true })
    case 'table':
      return table(token)
    case 'link':
      return link(token.href, all(token.tokens))
    // Loading an image would tell its host whatever a prompt injection put in the address.
    case 'image':
      return link(token.href, [t('[Image: {name}]', { name: token.text || token.href })])
    case 'text':
      return token.tokens ? all(token.tokens) : withCitations(decode(token.text))
    case 'escape':
      return token.text
    case 'html':
      return /^<br\s*\/?>$/i.test(token.raw)
        ? h('br')
        : h(token.block ? 'p' : 'span', { class: 'lines' }, token.raw.trimEnd())
    case 'space':
      return null
    case 'def':
      return h('p', token.raw)
    default:
      return token.raw
  }
}

const all = (tokens: Token[]): VNodeArrayChildren => tokens.map(render)

function link(href: string, children: VNodeArrayChildren) {
  return SAFE_LINK.test(href)
    ? h('a', { href, title: href, target: '_blank', rel: 'noopener noreferrer nofollow' }, children)
    : children
}

function table({ header, rows }: Tokens.Table) {
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h(
      'tr',
      cells.map((cell) => h(tag, { align: cell.align ?? undefined }, all(cell.tokens))),
    )
  return h(
    'div',
    { class: 'table' },
    h('table', [
      h('thead', row('th', header)),
      h(
        'tbody',
        rows.map((cells) => row('td', cells)),
      ),
    ]),
  )
}

function withCitations(text: string) {
  return text
    .split(/(\[\d{1,3}(?:, ?\d{1,3})*\])/)
    .map((part, index) => (index % 2 ? h(CitationMark, { text: part }) : part))
}

function decode(text: string) {
  return text.replace(/&(?:#(\d{1,6}|x[\da-f]{1,5})|(\w+));/gi, (whole, code?: string, name = '') => {
    if (code) return String.fromCodePoint(Number(`0${code}`))
    return Object.hasOwn(NAMED_ENTITIES, name) ? NAMED_ENTITIES[name]! : whole
  })
}
