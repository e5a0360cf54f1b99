-- Conversations, written out by a model's own template.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local jinja = require("gt.pretrained.jinja")
local json = require("gtrun.base.json")
local tablex = require("pl.tablex")

local chat = {}

local IGNORED = -100 -- the target that gt.nn's losses do not count

local OPTIONS = {
  prompt = { fields.flag, optional = true },
  tools = { fields.list(fields.table), optional = true },
  template = { fields.text, optional = true },
  variables = { fields.table, {} },
}

---@param op string
---@param messages any
local function checkMessages(op, messages)
  if type(messages) ~= "table" or messages[1] == nil then
    errors.raise("%s: expected a list of one or more messages, got %s", op, fields.show(messages))
  end
  for i, message in ipairs(messages) do
    local place = ("%s: message %d"):format(op, i)
    fields.one(place, "its role", fields.text, fields.one(place, "it", fields.table, message).role)
    if not message.tool_calls then
      fields.one(place, "its content", fields.either(fields.text, fields.table), message.content)
    end
  end
end

---@param tokenizer any
---@param op string
---@param messages gt.tokenizer.Message[]
---@param options? gt.tokenizer.ChatOptions
---@return string
function chat.render(tokenizer, op, messages, options)
  options = fields.options(op, options, OPTIONS)
  checkMessages(op, messages)
  local templates = tokenizer.settings.templates
  local template = options.template or options.tools and templates.tool_use or templates.default
  if not template then
    local message = "%s: this tokenizer has no chat_template, as its model was not tuned for "
      .. "chats; give one as the option template"
    errors.raise(message, op)
  end
  local variables = tablex.union(tokenizer.settings.named, {
    messages = messages,
    tools = options.tools or json.null,
    documents = json.null,
    add_generation_prompt = options.prompt
      or options.prompt == nil and messages[#messages].role ~= "assistant",
  })
  return jinja.render(op .. ": the template", template, tablex.update(variables, options.variables))
end

---@param tokenizer any
---@param op string
---@param messages gt.tokenizer.Message[]
---@param options? gt.tokenizer.ChatOptions
---@return torch.Tensor tokens
function chat.encode(tokenizer, op, messages, options)
  local text = chat.render(tokenizer, op, messages, options)
  return tokenizer:encode(text, { special = false, literal = false })
end

---@param a integer[]
---@param b integer[]
---@return integer length of what both start with
local function commonStart(a, b)
  local length = 0
  while a[length + 1] and a[length + 1] == b[length + 1] do
    length = length + 1
  end
  return length
end

---A reply starts where the chat before it, with a prompt, leaves off. It ends where the chat up to
---it does; but some templates rewrite earlier replies, and those end at their end-of-text token.
---@param tokenizer any
---@param op string
---@param messages gt.tokenizer.Message[]
---@param options? gt.tokenizer.ChatOptions
---@return torch.Tensor tokens
---@return torch.Tensor targets
function chat.sample(tokenizer, op, messages, options)
  options = fields.options(op, options, OPTIONS)
  checkMessages(op, messages)
  local function upTo(count, prompt)
    local first = table.move(messages, 1, count, 1, {})
    return chat.encode(tokenizer, op, first, tablex.union(options, { prompt = prompt }))
  end
  local tokens = upTo(#messages, false)
  local whole, targets = tokens:totable(), tokens:clone():fill(IGNORED)
  for i = 2, #messages do
    if messages[i].role == "assistant" then
      local before = commonStart(upTo(i - 1, true):totable(), whole)
      local through = upTo(i, false):totable()
      local last = commonStart(through, whole) == #through and #through
        or tablex.find(whole, tokenizer.endOfText, before + 1)
        or #whole
      for position = math.max(before, 1), last - 1 do
        targets[position] = whole[position + 1]
      end
    end
  end
  if #whole == 0 or targets:max() == IGNORED then
    errors.raise("%s: no message of the assistant answers another, so nothing can be learnt", op)
  end
  return tokens, targets
end

return chat
