import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ask, button, chooseFile, dialogButton, expect, lastAnswer, signIn, test } from './support/fixtures'
import { call } from './support/model'

/** Where host/cli/build.rs leaves it. */
const BUNDLED_ADAPTER = join(
  process.env.POOKA_BINARY!,
  '../../guests/wasm32-wasip2/guest/pooka_provider_openai.wasm',
)

test('a model is connected and tested, and takes a conversation over', async ({ page, model }) => {
  model
    .reply('From the first.')
    .reply('hello')
    .reply(call('get_weather', { city: 'Paris' }))
    .reply('From the second.')
  await page.goto('')
  await ask(page, 'Who are you?')
  await expect(lastAnswer(page)).toContainText('scripted')
  const chat = page.url()

  await page.getByRole('link', { name: 'Settings' }).click()
  await button(page, 'Connect a model').click()
  await page.getByLabel('Name', { exact: true }).fill('second')
  await page.getByLabel('Base URL').fill(model.url)
  await page.getByLabel('API key').fill('sk-second')
  await dialogButton(page, 'Save and test').click()
  await expect(page.getByRole('dialog')).toContainText('It works')

  await page.goto(chat)
  await expect(page.getByLabel('Model')).toHaveValue('scripted')
  await page.getByLabel('Model').selectOption('second')
  await ask(page, 'And now?')
  await expect(lastAnswer(page)).toContainText('From the second.')
  expect(model.requests.at(-1)?.model).toBe('second')
  expect(model.lastPrompt).toContain('From the first.')

  await page.goto('settings/usage')
  await expect(page.getByRole('row', { name: /second/ })).toBeVisible()
})

test('an adapter is rehearsed, swapped in as a canary, promoted and rolled back', async ({
  page,
  request,
  model,
}) => {
  // An empty custom section makes another build of the same code.
  const rebuilt = Buffer.concat([readFileSync(BUNDLED_ADAPTER), Buffer.from([0, 2, 1, 120])])
  await page.goto('plugins/server/openai')
  await button(page, 'Swap').click()
  await chooseFile(page, 'openai.wasm', rebuilt)
  await expect(page.getByRole('dialog')).toContainText(/Rehearsal: [1-9]\d* samples, 0 failures/, {
    timeout: 200_000,
  })
  await dialogButton(page, 'Swap').click()
  await expect(page.getByText('serves 10% of new runs')).toBeVisible()
  await button(page, 'Promote').click()
  await expect(page.getByText('serves 100% of new runs')).toBeVisible()

  model.reply('Through the new build.')
  await expect(await request.post('/v1/runs', { data: { message: 'Hello', stream: false } })).toBeOK()
  await expect(page.getByRole('row', { name: /New build [1-9]\d* 0/ })).toBeVisible()
  await button(page, 'Roll back').click()
  await expect(page.getByText('of new runs')).toBeHidden()
})

test('the first key ends local mode, and from then on one signs in', async ({ page, model }) => {
  await page.goto('settings/keys')
  await button(page, 'New key').click()
  await page.getByLabel('Name').fill('mine')
  await dialogButton(page, 'Create').click()
  const key = await page.getByRole('dialog').locator('pre').innerText()
  await dialogButton(page, 'Close').click()
  await page.getByRole('button', { name: 'Sign out' }).click()

  await signIn(page, 'wrong')
  await expect(page.getByRole('alert')).toContainText('is not known')
  await signIn(page, key)
  model.reply('Welcome back.')
  await ask(page, 'Hello')
  await expect(lastAnswer(page)).toContainText('Welcome back.')

  await page.goto('settings/keys')
  await button(page, 'Revoke').click()
  await dialogButton(page, 'Revoke').click()
  await expect(page.getByRole('heading', { name: 'Sign in to Pooka' })).toBeVisible()
})

test("an MCP server's tools are listed once it is connected", async ({ page, baseURL }) => {
  await page.goto('settings/mcp')
  await button(page, 'Add a server').click()
  await page.getByLabel('Name', { exact: true }).fill('itself')
  await page.getByLabel('URL').fill(new URL('/mcp', baseURL).href)
  await page.getByLabel('For everyone').check()
  await dialogButton(page, 'Connect').click()
  await expect(page.getByRole('listitem')).toContainText(/Connected[^]*calculator/)
})
