// The browser's storage, which may be full or forbidden. The page then works on from memory.
class Shelf {
  constructor(area, prefix) {
    this.prefix = `hmstore-review/${prefix}/`;
    this.area = () => window[area];
    this.unkept = new Map();
  }

  get(name) {
    return JSON.parse(this.unkept.get(name) ?? this.attempt(() => this.area().getItem(this.prefix + name)));
  }

  // Whether the value was kept.
  set(name, value) {
    this.unkept.set(name, JSON.stringify(value));
    this.attempt(() => {
      this.area().setItem(this.prefix + name, this.unkept.get(name));
      this.unkept.delete(name);
    });
    return !this.unkept.has(name);
  }

  remove(name) {
    this.attempt(() => this.area().removeItem(this.prefix + name));
  }

  values() {
    const keys = this.attempt(() => Object.keys(this.area())) ?? [];
    return keys
      .filter((key) => key.startsWith(this.prefix))
      .map((key) => this.get(key.slice(this.prefix.length)));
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
// A name that was given for one login, or one `--reviewer`, does not hold for another.
const NAME_KEY = `name of ${STUDY.reviewer}`;
const reviewer = () => preferences.get(NAME_KEY) || $("reviewer").value.trim() || STUDY.reviewer;
