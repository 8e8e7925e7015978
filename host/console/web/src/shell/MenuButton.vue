<script setup lang="ts">
import { Menu } from '@lucide/vue'
import { t } from '../i18n'
import IconButton from '../ui/IconButton.vue'
import { menuIsOpen } from './menu'
</script>

<template>
  <IconButton
    class="narrow-only"
    :icon="Menu"
    :label="t('Menu')"
    :aria-expanded="menuIsOpen"
    @click="menuIsOpen = true"
  />
</template>
