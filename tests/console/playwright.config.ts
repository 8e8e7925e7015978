import { defineConfig } from '@playwright/test'

export default defineConfig({
  workers: 1,
  forbidOnly: process.env.CI === 'true',
  reporter: 'list',
  // These only end a test that hangs: a debug server on a busy machine is slow.
  timeout: 300_000,
  expect: { timeout: 60_000 },
  use: {
    locale: 'en-US',
    actionTimeout: 60_000,
    screenshot: 'only-on-failure',
    launchOptions: { executablePath: process.env.POOKA_CHROMIUM, args: ['--disable-gpu', '--disable-quic'] },
  },
})
