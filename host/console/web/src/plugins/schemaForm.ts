// Makes a tool's JSON Schema into fields, and what was typed in them into arguments.
import { t } from '../i18n'

interface JsonSchema {
  type?: string | string[]
  description?: string
  default?: unknown
  enum?: unknown[]
  const?: unknown
  $ref?: string
  anyOf?: JsonSchema[]
  oneOf?: JsonSchema[]
  $defs?: Record<string, JsonSchema>
  properties?: Record<string, JsonSchema>
  required?: string[]
}

export interface Field {
  name: string
  description?: string
  required: boolean
  /** Anything with no simpler control is typed as JSON. */
  control: 'text' | 'number' | 'choice' | 'json'
  /** As JSON. */
  choices: string[]
  placeholder: string
  typed: string
}

export function fieldsOf(root: JsonSchema): Field[] {
  return Object.entries(root.properties ?? {}).map(([name, given]) => {
    const schema = simplified(given, root)
    const type = [schema.type].flat().find((type) => type !== 'null')
    const values =
      schema.enum ?? schema.oneOf?.map((it) => it.const) ?? (type === 'boolean' ? [true, false] : [])
    const choices = values
      .filter((value) => value !== null && value !== undefined)
      .map((value) => JSON.stringify(value))
    const plain = type === 'string' ? 'text' : type === 'number' || type === 'integer' ? 'number' : 'json'
    const example = type === 'array' ? '["…"]' : plain === 'json' ? 'JSON' : ''
    return {
      name,
      description: schema.description,
      required: root.required?.includes(name) ?? false,
      control: choices.length ? 'choice' : plain,
      choices,
      placeholder: schema.default ? JSON.stringify(schema.default) : example,
      typed: '',
    }
  })
}

/** Sees through "this or null", and through one reference. */
function simplified(schema: JsonSchema, root: JsonSchema): JsonSchema {
  const branches = schema.anyOf?.filter((branch) => branch.type !== 'null')
  const merged = { ...(branches?.length === 1 ? branches[0] : {}), ...schema }
  return { ...root.$defs?.[merged.$ref?.split('/').at(-1) ?? ''], ...merged }
}

export function argumentsOf(fields: Field[]): Record<string, unknown> {
  return Object.fromEntries(
    fields.filter((field) => field.typed !== '').map((field) => [field.name, valueOf(field)]),
  )
}

function valueOf({ control, typed, name }: Field): unknown {
  if (control === 'text') return typed
  try {
    return JSON.parse(typed)
  } catch {
    throw new Error(t('“{name}” is not valid JSON. Check its quotes and brackets.', { name }))
  }
}
