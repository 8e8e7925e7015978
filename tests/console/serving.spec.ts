import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { test as withoutServer } from '@playwright/test'
import { CONSOLE, DIST, expect, POLICY, test } from './support/fixtures'

withoutServer("the console's types are those of the server's OpenAPI document", async () => {
  await promisify(execFile)(process.execPath, [
    join(CONSOLE, 'web/scripts/api-types.js'),
    process.env.POOKA_BINARY!,
    '--check',
  ])
})

test('the console needs no key, and comes with its policy and cache headers', async ({ request }) => {
  test.skip(!!DIST, 'a local build stands in for the embedded one')
  await expect(await request.post('/v1/keys', { data: { kind: 'admin' } })).toBeOK()
  expect((await request.get('/v1/me')).status()).toBe(401)

  for (const path of ['/console', '/console/', '/console/hub/default%2Fada/haiku']) {
    expect((await request.get(path)).headers()).toMatchObject({
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': POLICY,
      'cache-control': 'no-cache',
    })
  }
  const script = /src="([^"]+\.js)"/.exec(await (await request.get('/console/')).text())![1]
  expect((await request.get(script)).headers()).toMatchObject({
    'content-type': 'text/javascript; charset=utf-8',
    'cache-control': expect.stringContaining('immutable'),
  })
  expect((await request.get('/console/assets/gone.js')).status()).toBe(404)
  expect(POLICY).not.toMatch(/unsafe|https?:|\*/)
})
