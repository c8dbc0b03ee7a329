// The browser's storage, which may be full or forbidden. The page then works on from memory.
class Shelf {
  constructor(area, prefix) {
    this.prefix = `hmstore-review/${prefix}/`;
    this.area = () => window[area];
  }

  get(name) {
    return this.attempt(() => JSON.parse(this.area().getItem(this.prefix + name)));
  }

  // Whether the value was kept.
  set(name, value) {
    return this.attempt(() => {
      this.area().setItem(this.prefix + name, JSON.stringify(value));
      return true;
    });
  }

  remove(name) {
    this.attempt(() => this.area().removeItem(this.prefix + name));
  }

  values() {
    const keys = this.attempt(() => Object.keys(this.area())) ?? [];
    return keys.filter((key) => key.startsWith(this.prefix)).map((key) => this.get(key.slice(this.prefix.length)));
  }

  attempt(use) {
    try {
      return use();
    } catch {
      return null;
    }
  }
}

const preferences = new Shelf("localStorage", "preferences");
const reviewer = () => preferences.get("reviewer") || $("reviewer").value.trim() || STUDY.reviewer;
