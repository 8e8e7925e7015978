import { ask, button, chatAbout, dialogButton, expect, lastAnswer, test } from './support/fixtures'
import { pdfOf } from './support/pdf'

const HANDBOOK =
  '# Arrival\n\nDoors open at nine.\n\n# Boiler\n\nThe boiler code is 4711.\n\n# Leaving\n\nSwitch the lights off.'

test('an uploaded document is cited, and the citation opens its passage among its neighbours', async ({
  page,
  model,
}) => {
  model.reply('The code is 4711 [1], not [7].')
  await chatAbout(page, 'handbook.md', HANDBOOK)
  await ask(page, 'boiler code')
  await expect(lastAnswer(page)).toContainText('not [7]')
  expect(model.lastPrompt).toContain('The boiler code is 4711.')

  await button(page, 'Source 1').click()
  const source = page.getByRole('dialog', { name: 'handbook.md' })
  await expect(source).toContainText(/Doors open at nine[^]*Switch the lights off/)
  await expect(source.locator('mark')).toContainText('The boiler code is 4711.')
  await expect(source.locator('mark')).not.toContainText('Doors')
  await page.keyboard.press('Escape')
  await expect(button(page, 'Source 1')).toBeFocused()
})

test('a citation of a PDF opens the highlighted copy on the cited page', async ({ page, model }) => {
  model.reply('The code is 4711 [1].')
  await chatAbout(
    page,
    'handbook.pdf',
    pdfOf([
      'Doors open at nine, and close at five.',
      'The boiler code is 4711, as of this spring.',
      'Switch the lights off when you leave.',
    ]),
  )
  await ask(page, 'boiler code')
  await button(page, 'Source 1').click()

  const colouredPixels = (number: number) =>
    page
      .getByRole('img', { name: `Page ${number}` })
      .locator('canvas')
      .evaluate((canvas: HTMLCanvasElement) => {
        const { data } = canvas.getContext('2d')!.getImageData(0, 0, canvas.width, canvas.height)
        let count = 0
        for (let red = 0; red < data.length; red += 4) if (data[red] - data[red + 2] > 40) count++
        return count
      })
  const cited = await colouredPixels(2)
  expect(cited).toBeGreaterThan(1000)
  await dialogButton(page, 'Next page').click()
  expect(await colouredPixels(3)).toBeLessThan(cited / 10)
})

test('a base can be searched and its chunks inspected', async ({ page }) => {
  await chatAbout(page, 'handbook.md', HANDBOOK)
  await page.goto('knowledge/user/notes')
  await page.getByRole('searchbox').fill('lights')
  await button(page, 'Search').click()
  await expect(page.getByText('Switch the lights off.')).toBeVisible()
  await button(page, 'Inspect chunks').click()
  await expect(page.getByRole('dialog').locator('.card')).toHaveCount(3)
})
