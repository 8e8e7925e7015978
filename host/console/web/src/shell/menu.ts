import { ref } from 'vue'

/** On a narrow screen, whether the sidebar covers the page. */
export const menuIsOpen = ref(false)
