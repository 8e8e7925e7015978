import { createApp } from 'vue'
import './styles/base.css'
import './styles/controls.css'
import './styles/layout.css'
import './styles/prose.css'
import AppShell from './shell/AppShell.vue'
import { router } from './shell/router'

createApp(AppShell).use(router).mount('#app')
