// Runs in a page of the console, and returns what is wrong with what it shows.
(() => {
  /** @type {string[]} */
  const faults = [];
  const canvas = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true }));

  /** The relative luminance of colours painted over one another, by WCAG 2. @param {string[]} colors */
  function luminance(colors) {
    for (const color of colors) {
      canvas.fillStyle = color;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v / 255 <= 0.04045 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }

  /** @param {Element} element */
  function contrast(element) {
    const backgrounds = [];
    for (let e = /** @type {Element | null} */ (element); e; e = e.parentElement) backgrounds.unshift(getComputedStyle(e).backgroundColor);
    const style = getComputedStyle(element);
    const both = [luminance(backgrounds), luminance([...backgrounds, element instanceof SVGElement ? style.fill : style.color])];
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  }

  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode());) {
    const [element, text] = [node.parentElement, node.nodeValue ?? ''];
    if (!element?.checkVisibility() || !text.trim()) continue;
    if (/(?![\n\t])[\p{Cc}\p{Cf}]/u.test(text)) faults.push(`a character that cannot be seen is in ${JSON.stringify(text.slice(0, 80))}`);
    if (/\b(undefined|NaN|null)\b|\[object /.test(text)) faults.push(`a missing value is shown in ${JSON.stringify(text.slice(0, 80))}`);
    if (!element.closest(':disabled, [aria-disabled=true]') && contrast(element) < 4.5) faults.push(`the contrast of ${JSON.stringify(text.slice(0, 80))} is low`);
  }
  for (const element of document.querySelectorAll('body :is(script, marquee, [onerror])')) faults.push(`markup has become a ${element.localName}`);
  for (const element of document.querySelectorAll('html, dialog, .sheet-body, .card')) {
    if (element.scrollWidth > element.clientWidth + 1) faults.push(`${element.localName}.${element.className} is wider than its room`);
  }
  for (const element of document.querySelectorAll('a[href], button, input, select, textarea')) {
    const hasName = element.getAttribute('aria-label') || element.closest('label') || element.textContent?.trim();
    if (!hasName) faults.push(`${element.outerHTML.slice(0, 80)} has no label`);
  }
  return faults;
})();
