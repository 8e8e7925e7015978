import { text } from 'node:stream/consumers'
import { button, chooseFile, dialogButton, expect, test } from './support/fixtures'

test('a fact is added, corrected and deleted', async ({ page }) => {
  await page.goto('memory')
  await button(page, 'Add a fact').click()
  await page.getByRole('textbox').fill('Lives in Cork')
  await dialogButton(page, 'Save').click()
  await button(page, 'Correct').click()
  await page.getByRole('textbox').fill('Lives in Galway')
  await dialogButton(page, 'Save').click()
  await expect(page.getByRole('listitem')).toContainText('Lives in Galway')
  await button(page, 'Delete').click()
  await dialogButton(page, 'Delete').click()
  await expect(page.getByText('Nothing is remembered yet')).toBeVisible()
})

test('a file is uploaded to a folder of the workspace, downloaded and deleted', async ({ page, request }) => {
  await request.put('/v1/workspace/files/site/index.txt', { data: 'Home' })
  await page.goto('workspace')
  await page.getByRole('link', { name: 'site' }).click()
  await expect(page.getByText('index.txt')).toBeVisible()
  await chooseFile(page, '页面 #1.html', '<h1>Hello</h1>')

  const row = page.getByRole('listitem').filter({ hasText: '页面 #1.html' })
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    row.getByRole('button', { name: 'Download' }).click(),
  ])
  expect(await text(await download.createReadStream())).toBe('<h1>Hello</h1>')
  await row.getByRole('button', { name: 'Delete' }).click()
  await dialogButton(page, 'Delete').click()
  await expect(page.getByRole('listitem')).toHaveCount(1)
})

test.describe('on a phone set to Chinese', () => {
  test.use({ viewport: { width: 360, height: 740 }, hasTouch: true, locale: 'zh-CN' })

  test('the menu leads to each page, which fits the screen, and a chosen language lasts', async ({
    page,
  }) => {
    await page.goto('')
    for (const name of ['知识库', '记忆', '工作区', '技能中心', '设置']) {
      await button(page, '菜单').click()
      await page.getByRole('link', { name }).click()
      await expect(page.getByRole('heading', { name })).toBeVisible()
      await expect(page.getByText('加载中')).toHaveCount(0)
      expect(await page.locator('main .scroller').evaluate((it) => it.scrollWidth - it.clientWidth)).toBe(0)
    }
    await button(page, '菜单').click()
    await page.getByRole('button', { name: 'English' }).click()
    await page.reload()
    await expect(page.getByRole('heading', { name: 'Settings' })).toBeVisible()
  })
})
