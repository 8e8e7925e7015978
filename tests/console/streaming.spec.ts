import { ask, button, expect, lastAnswer, messageBox, test } from './support/fixtures'
import { gate } from './support/model'

const TOKENS = 20_000
const SHAPES = {
  'many blocks': (index: number) => (index % 50 ? `word${index} ` : `\n\n**Part ${index}** `),
  'one list': (index: number) => (index % 20 ? `word${index} ` : `\n- item${index} `),
  'one code block': (index: number) => (index ? `x${index}${index % 10 ? ' + ' : '\n'}` : '```python\n'),
}

for (const [shape, token] of Object.entries(SHAPES)) {
  test(`a 20,000-token answer in ${shape} leaves the page usable and earlier text alone`, async ({
    page,
    model,
  }) => {
    const tokens = Array.from({ length: TOKENS }, (_, index) => token(index))
    const pauses = [gate(), gate(), gate(), gate()]
    const quarter = TOKENS / pauses.length
    model.reply(
      ...pauses.flatMap(({ held }, index) => [tokens.slice(index * quarter, (index + 1) * quarter), held]),
    )
    await page.goto('')
    await ask(page, 'Write a lot')
    const answer = lastAnswer(page).locator('.prose')
    await expect(answer).toContainText(`${quarter - 1}`)

    const watched = await answer.evaluateHandle((prose) => {
      const watched = { changes: 0, first: prose.querySelector('p, li, pre')! }
      new MutationObserver((records) => (watched.changes += records.length)).observe(prose, {
        subtree: true,
        childList: true,
        characterData: true,
      })
      return watched
    })
    for (const pause of pauses.slice(0, -1)) {
      pause.open()
      await messageBox(page).pressSequentially('typing ')
    }
    await expect(answer).toContainText(`${TOKENS - 1}`)
    await expect(messageBox(page)).toHaveValue('typing typing typing ')
    await expect(button(page, 'Stop')).toBeVisible()
    pauses.at(-1)!.open()
    await expect(button(page, 'Send')).toBeEnabled()

    expect(await watched.evaluate(({ first }) => first.isConnected)).toBe(true)
    expect(await watched.evaluate(({ changes }) => changes)).toBeLessThan(TOKENS / 5)
    expect((await answer.textContent())!.match(/\d+/g)).toEqual(tokens.join('').match(/\d+/g))
  })
}

test('Markdown that arrives in pieces ends up as it would whole', async ({ page, model }) => {
  const text =
    '# Title\n\nText &amp; **重点：**内容\n\n1. one\n\n2. two\n   - [x] inner\n\n3. three\n\n```js\nlet a\n\n\nlet b\n```\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n> quote\n\nThe end'
  const pieces = text.match(/[^]{1,4}/g)!
  const drawn = (index: number) =>
    new Promise((resolve) => void started.held.then(() => setTimeout(resolve, 60 * index)))
  const started = gate()
  model.reply(pieces.flatMap((piece, index) => [piece, drawn(index)]))
  await page.goto('')
  await ask(page, 'Show off')
  await expect(lastAnswer(page)).toBeVisible()
  started.open()

  const answer = lastAnswer(page).locator('.prose')
  await expect(answer).toContainText('The end')
  await expect(answer.locator('ol > li')).toHaveCount(3)
  await expect(answer.locator('p').first()).toHaveText('Text & 重点：内容')
  const streamed = await answer.ariaSnapshot()
  await page.reload()
  await expect.poll(() => answer.ariaSnapshot()).toBe(streamed)
})
