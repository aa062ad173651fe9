- id: tersely-skill-check
  name: tersely skill check
  description: Check agent skills for size, redundancy, conflicts, broken links and format.
  entry: tersely skill check
  language: python
  files: (?i)(^|/)((SKILL|AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md|[^/]+\.mdc|references/[^/]+\.md)$
  require_serial: true
