-- luacheck: no max line length

local pretrained = require("gt").pretrained
local refuses = require("spec.support.refuses")
local tiny = require("spec.pretrained.tiny")

if not pcall(require, "lpeg") then
  return pending("chat templates, which need LPeg")
end

local bytes = pretrained.byteTokenizer()
local MESSAGES = {
  { role = "user", content = " héllo\n" },
  { role = "assistant", content = "hm</think>yes" },
}

local function render(template, options)
  return bytes:chat(MESSAGES, require("pl.tablex").union({ template = template }, options or {}))
end

describe("a chat template", function()
  -- The results are Jinja's own, under transformers' settings.
  for _, case in ipairs({
    { "a\n  {% if true %}\n b \n  {% endif %}\nc {#- x -#} d\n", "a\n b \ncd" },
    { "a {{- 'b}}' }}\n {%+ if 1 +%}\n{{ \"\\u00e9\\n\" 'x' -}} \n{% endif %}", "ab}}\n \né\nx" },
    {
      "{{ messages[0].content | trim + '!' }}{{ messages[-1]['role'][:4][::-1] }}",
      "héllo!issa",
    },
    {
      "{{ 1 + 2 * 3 % 4 }} {{ 7 / 2 }} {{ -7 // 2 }} {{ 1 < 2 <= 2 }} {{ 'a' ~ 1 }}",
      "3 3.5 -4 True a1",
    },
    { "{{ [none, 'a', (1, 2.0)|length] }}{{ missing }}{{ 0 or '' or 'x' }}", "[None, 'a', 2]x" },
    {
      "{{ 'y' if not tools is none else 'n' }}{{ 'z' if x is defined }}{{ 'a' not in 'b' }}",
      "nTrue",
    },
    {
      "{% for m in messages if m.role != 'user' %}{{ loop.index }}{{ loop.last }}{% endfor %}",
      "1True",
    },
    { "{% for k, v in {'b': 1, 'a': 2}.items() %}{{ k }}{{ v }}{% endfor %}", "b1a2" },
    {
      "{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i > 2 %}{% break %}{% endif %}{{ i }}{% endfor %}",
      "02",
    },
    {
      "{% set a = 1 %}{% set n = namespace(b=1) %}{% for i in 'é' %}{% set a = 2 %}{% set n.b = i %}{% endfor %}{{ a ~ n.b }}",
      "1é",
    },
    {
      "{% macro m(a, b=2) %}{{ a + b }}{% endmacro %}{% set t %}{{ m(1) }}{% endset %}{{ t ~ m(1, b=5) }}",
      "36",
    },
    { "{{ messages[1].content.split('</think>')[-1].lstrip('y').upper() }}", "ES" },
    {
      "{{ messages | selectattr('role', 'eq', 'user') | map(attribute='role') | join(',') }}",
      "user",
    },
    {
      "{{ {'é': [1, true], 'a': {} } | tojson }}{{ [1] | tojson(indent=1) }}",
      '{"é": [1, true], "a": {}}[\n 1\n]',
    },
    { "{{ eos_token }}{{ add_generation_prompt }}{{ x | default('d') }}", "<|endoftext|>Falsed" },
  }) do
    it("renders " .. case[1]:gsub("\n", " "), function()
      assert.equal(case[2], render(case[1]))
    end)
  end

  it("gets tools in the order of Python's schemas, and other variables", function()
    local tool = { ["function"] = { description = "d", name = "f" }, type = "function" }
    assert.equal(
      '{"type": "function", "function": {"name": "f", "description": "d"}}FalseTrue',
      render(
        "{{ tools[0] | tojson }}{{ think }}{{ add_generation_prompt }}",
        { tools = { tool }, variables = { think = false }, prompt = true }
      )
    )
  end)

  it("is refused by name and line where it is not implemented, or refuses the chat", function()
    refuses("line 2: the filter 'wordwrap' is not implemented", render, "\n{{ 'a' | wordwrap }}")
    refuses("the method 'zfill' of a string is not", render, "{{ 'a'.zfill(3) }}")
    refuses("the function 'lipsum' is not", render, "{{ lipsum() }}")
    refuses("cannot parse {% include 'x' %}", render, "{% include 'x' %}")
    refuses("the tag 'raw' is out of place, or not", render, "{% raw %}{% endraw %}")
    refuses("line 1: this 'if' has no end", render, "{% if 1 %}\n")
    refuses("cannot work out 'a' + an undefined value", render, "{{ 'a' + x }}")
    refuses("line 1: roles must alternate", render, "{{ raise_exception('roles must alternate') }}")
    refuses("has no chat_template", render)
    refuses("message 1: expected its content", bytes.chat, bytes, { { role = "user" } })
  end)
end)

describe("a tokenizer with a chat template", function()
  local TEMPLATE = "{% for m in messages %}{{ m.role[0] }}:{{ m.content + eos_token }}{% endfor %}"
    .. "{{ 'a:' if add_generation_prompt }}"
  local files = { ["vocab.json"] = tiny.byteIds(), ["merges.txt"] = "" }
  files["tokenizer_config.json"] = { chat_template = "unused", add_bos_token = true }
  files["chat_template.jinja"] = TEMPLATE
  local folder <close> = tiny.folder(files)
  local tokenizer = pretrained.tokenizer(folder.name)

  it("prompts unless the assistant spoke last, and adds no token of its own", function()
    local chat = { { role = "user", content = "x" } }
    assert.equal("u:x<|endoftext|>a:", tokenizer:chat(chat))
    assert.equal(tokenizer:chat(chat), tokenizer:decode(tokenizer:encodeChat(chat)))
  end)

  it("makes targets of the assistant's replies alone", function()
    local user, reply = { role = "user", content = "x" }, { role = "assistant", content = "y" }
    local tokens, targets = tokenizer:chatSample({ user, reply, user, reply })
    assert.equal(16, tokens:size(1))
    local turn = { -100, -100, -100, -100, -100, 122, 257, -100 }
    assert.same({ turn, turn }, targets:view(2, 8):totable())
    refuses("nothing can be learnt", tokenizer.chatSample, tokenizer, { user })
  end)
end)
