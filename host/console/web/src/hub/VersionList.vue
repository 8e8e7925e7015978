<script setup lang="ts">
import type { Schemas } from '../api/client'
import { t } from '../i18n'
import { dateTime } from '../i18n/format'

defineProps<{ pack: Schemas['PackDetail']; installedDigest?: string | null }>()
defineEmits<{ show: [digest: string] }>()
</script>

<template>
  <ul class="list" :aria-label="t('Versions')">
    <li v-for="version in pack.versions" :key="version.number" class="row wrap">
      <div class="grow">
        <p>
          {{ t('Version {number}', { number: version.number }) }}
          <span class="muted">{{ version.label }}</span>
        </p>
        <small>{{ dateTime(version.created_at) }}</small>
      </div>
      <span v-if="version.latest" class="badge">{{ t('Latest') }}</span>
      <span v-if="version.digest === installedDigest" class="badge good">{{ t('Installed') }}</span>
      <button v-if="version.digest !== pack.digest" @click="$emit('show', version.digest)">
        {{ t('View') }}
      </button>
    </li>
  </ul>
</template>
