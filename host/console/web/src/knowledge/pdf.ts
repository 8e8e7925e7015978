// PDF.js draws on a canvas, which works on phones and runs nothing that a document holds.
import {
  getDocument,
  GlobalWorkerOptions,
  version,
  type PDFDocumentProxy,
} from 'pdfjs-dist/legacy/build/pdf.mjs'
import worker from 'pdfjs-dist/legacy/build/pdf.worker.min.mjs?url'

GlobalWorkerOptions.workerSrc = worker
/** Filled by `pdfData` in vite.config.js. */
const DATA = `${import.meta.env.BASE_URL}assets/pdf-${version}/`
/** Sharp across the viewer on a dense screen. */
const WIDTH_IN_PIXELS = 1400

export const openPdf = (data: ArrayBuffer) =>
  getDocument({ data, cMapUrl: DATA, wasmUrl: DATA, useWasm: false })

/** Gives a canvas with the page on it, and the page's height in points. */
export async function drawPage(pdf: PDFDocumentProxy, number: number) {
  const page = await pdf.getPage(number)
  const natural = page.getViewport({ scale: 1 })
  const viewport = page.getViewport({ scale: WIDTH_IN_PIXELS / Math.max(natural.width, natural.height / 4) })
  const canvas = Object.assign(document.createElement('canvas'), {
    width: viewport.width,
    height: viewport.height,
  })
  await page.render({ canvas, viewport }).promise
  return { canvas, points: natural.height }
}
