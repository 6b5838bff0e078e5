// Added to a page of `explain` by explain.cpp. It works every control, and leaves what the page then shows as JSON.

ready.then(() => {
  const textsOf = (root, selector) => Array.from(root.querySelectorAll(selector), element => element.textContent);
  const checksum = canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data
      .reduce((sum, value) => (31 * sum + value) % 1000003);
  const views = Array.from(document.querySelectorAll('.view'), view => {
    const slider = view.querySelector('input[type=range]'), groups = [...view.querySelectorAll('form fieldset')];
    const states = {}, details = [];
    const numbersOf = selector => Array.from(view.querySelectorAll(selector), cell => cell.querySelector('td')
        ? textsOf(cell, 'td').join(' ') : cell.textContent).reverse();
    const visit = chosen => {
      if (chosen.length < groups.length)
        return groups[chosen.length].querySelectorAll('input').forEach((radio, k) => (radio.click(), visit([...chosen, k])));
      for (const position of [slider.max, 0]) {
        slider.value = position;
        slider.dispatchEvent(new Event('input'));
        states[`${chosen}${position === 0 ? ' first' : ' last'}`] = {
          top: textsOf(view, '.top')[0], step: textsOf(view, 'legend')[0], notes: textsOf(view, '.note'),
          activity: numbersOf('.activity'), error: numbersOf('.error'),
          seen: Array.from(view.querySelectorAll('figure canvas'), checksum)[0] ?? 0};
      }
    };
    visit([]);
    for (const group of groups) group.querySelector('input').click();
    for (const button of [...view.querySelectorAll('button')].reverse()) {
      button.click();
      details.push(textsOf(view, '.detail')[0]);
    }
    const unreachable = [...view.querySelectorAll('input, button')].filter(one => (one.focus(), document.activeElement !== one));
    return {states, details, labels: textsOf(view, 'label'), unreachable: unreachable.length};
  });
  const found = {views, requests: performance.getEntriesByType('resource').length};
  const unmarked = JSON.stringify(found).replace(/[<>&]/g, mark => `\\u00${mark.charCodeAt(0).toString(16)}`);
  document.documentElement.replaceChildren(`FOUND${unmarked}`);
});
