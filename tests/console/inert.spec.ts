import type { Locator } from '@playwright/test'
import { ask, button, chatAbout, expect, lastAnswer, publish, test } from './support/fixtures'
import { call } from './support/model'

const SCRIPT = '<script>window.ran = true</script>'

/** Its images are on the scripted model's port, which to the page is another host. */
const markup = (elsewhere: string) =>
  [
    `Payload ${SCRIPT}`,
    SCRIPT,
    `<img src="${elsewhere}/tag.png" onerror="window.ran = true"> <a href="javascript:window.ran = true">tag</a>`,
    '[plain](javascript:window.ran=true) [cased](JaVaScRiPt:window.ran=true) [coded](&#106;avascript:window.ran=true) <javascript:window.ran=true>',
    `[data](data:text/html,hello) ![remote](${elsewhere}/markdown.png) ![own](/health)`,
  ].join('\n\n')

async function expectInert(region: Locator) {
  await expect(region).toContainText(SCRIPT)
  await expect(region.locator('script, img, iframe, [onerror]')).toHaveCount(0)
  await expect(region.locator('a:not([href^="http://"], [href^="/console/"])')).toHaveCount(0)
  expect(await region.evaluate(() => 'ran' in window)).toBe(false)
}

test("a model's markup stays text, and its images become links", async ({ page, model }) => {
  model.reply(markup(model.url))
  await page.goto('')
  await ask(page, 'Hello')
  await expect(page.getByRole('link', { name: '[Image: remote]' })).toHaveAttribute('rel', /noreferrer/)
  await expectInert(lastAnswer(page))
})

test("a tool's markup stays text", async ({ page, request, model }) => {
  await request.put('/v1/workspace/files/page.md', { data: markup(model.url) })
  model.reply(call('read_file', { file_path: 'page.md' })).reply('Read.')
  await page.goto('')
  await ask(page, 'Read it')
  await lastAnswer(page).getByText('read_file').click()
  await expectInert(lastAnswer(page))
})

test("a document's markup stays text", async ({ page, model }) => {
  model.reply('See [1].')
  await chatAbout(page, 'page.txt', markup(model.url))
  await ask(page, 'payload')
  await button(page, 'Source 1').click()
  await expectInert(page.getByRole('dialog'))

  await page.goto('knowledge/user/notes')
  await page.getByRole('searchbox').fill('payload')
  await button(page, 'Search').click()
  await expectInert(page.getByRole('main'))
  await button(page, 'Inspect chunks').click()
  await expectInert(page.getByRole('dialog'))
})

test("a pack's markup stays text", async ({ page, model }) => {
  await publish(page, 'SKILL.md', `---\nname: tricky\ndescription: "${SCRIPT}"\n---\n${markup(model.url)}`)
  await expect(page.getByRole('link', { name: '[Image: remote]' })).toBeVisible()
  await expectInert(page.getByRole('main'))
  await page.goto('hub')
  await expectInert(page.getByRole('main'))
})

test('an uploaded page is only ever served as a download', async ({ request }) => {
  const page = `<p>Hello</p>${SCRIPT}`
  const multipart = { file: { name: 'page.html', mimeType: 'text/html', buffer: Buffer.from(page) } }
  const { id } = await (await request.post('/v1/files', { multipart })).json()
  await request.post('/v1/workspace/files', { multipart })
  await request.post('/v1/knowledge/notes/documents?wait=keyword', { multipart })

  for (const path of [
    `/v1/files/${id}/content`,
    '/v1/workspace/files/page.html',
    '/v1/knowledge/notes/documents/page.html/content',
  ]) {
    expect((await request.get(path)).headers()).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': expect.stringMatching(/^attachment/),
      'x-content-type-options': 'nosniff',
    })
  }
})
