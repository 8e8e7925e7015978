import { ask, button, dialogButton, expect, lastAnswer, publish, signIn, test } from './support/fixtures'
import { call } from './support/model'

const skill = (rule: string) => `---\nname: haiku\ndescription: Writes haiku.\n---\n${rule}`

test('a skill that one user publishes, another finds, installs and uses', async ({
  page,
  request,
  model,
}) => {
  const keyOf = async (data: object, key?: string) =>
    (
      await (
        await request.post('/v1/keys', { data, headers: key ? { authorization: `Bearer ${key}` } : {} })
      ).json()
    ).key as string
  await publish(page, 'SKILL.md', skill('Count five, seven, five.'), 'poetry')
  const bob = await keyOf({ kind: 'user', user: 'bob' }, await keyOf({ kind: 'admin' }))

  await page.goto('hub')
  await signIn(page, bob)
  await button(page, 'poetry').click()
  await page.getByRole('link', { name: /haiku/ }).click()
  await expect(page.getByText('Count five, seven, five.')).toBeVisible()
  await button(page, 'Install').click()
  await expect(page.getByRole('dialog')).toContainText('It asks for no access')
  await dialogButton(page, 'Install').click()
  await expect(page.getByRole('link', { name: 'Manage' })).toBeVisible()

  model.reply(call('read_skill', { skill_name: 'haiku' })).reply('An old silent pond')
  await page.getByRole('link', { name: 'New chat' }).click()
  await ask(page, 'A haiku, please')
  await expect(lastAnswer(page)).toContainText('An old silent pond')
  expect(model.lastPrompt).toContain('Count five, seven, five.')
})

test('a new version can be rolled back', async ({ page }) => {
  await publish(page, 'SKILL.md', skill('The first rule.'))
  await publish(page, 'SKILL.md', skill('The second rule.'))
  const installed = page.getByRole('listitem').filter({ hasText: 'Installed' })
  await expect(installed).toContainText('Version 2')

  await page.getByRole('link', { name: 'Manage' }).click()
  await Promise.all([page.waitForResponse(/rollback/), button(page, 'Roll back').click()])
  await page.getByRole('link', { name: 'Versions' }).click()
  await expect(installed).toContainText('Version 1')
})

test('a tool is tried from a form made from its schema', async ({ page }) => {
  await page.goto('plugins/server/calculator')
  await button(page, 'Try calculator').click()
  await page.getByLabel('expression').fill('6 * 7')
  await dialogButton(page, 'Run').click()
  await expect(page.getByRole('dialog')).toContainText('6 * 7 = 42')
})

test("a plugin's secret is set and removed, and never shown", async ({ page }) => {
  await page.goto('plugins/server/web-search')
  const secret = page.locator('input[type=password]').first()
  await secret.fill('a-secret-of-some-length')
  await button(page, 'Save').click()
  await expect(secret).toHaveAttribute('placeholder', /^Set/)
  await expect(secret).toHaveValue('')

  await page.getByRole('button', { name: /^Remove/ }).click()
  await button(page, 'Save').click()
  await expect(page.getByText('Saved')).toBeVisible()
  await page.reload()
  await expect(secret).toHaveAttribute('placeholder', 'Not set')
})
