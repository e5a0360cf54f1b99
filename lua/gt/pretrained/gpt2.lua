-- GPT-2 as the transformers library saves it, read into a gt.nn.GPT and written from one.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local gt = require("gt")
local text = require("gt.pretrained.text")

local gpt2 = {}

local COUNT, PREFIX = fields.whole(1), "transformer."
local RULES = {
  vocab_size = { COUNT, 50257 },
  n_positions = { COUNT, 1024 },
  n_embd = { COUNT, 768 },
  n_head = { COUNT, 12 },
  n_layer = { COUNT, 12 },
  n_inner = { COUNT, optional = true },
  layer_norm_epsilon = { fields.positive, 1e-5 },
  tie_word_embeddings = { fields.flag, true },
  activation_function = { fields.oneOf("gelu_new", "gelu_pytorch_tanh", "gelu_fast"), "gelu_new" },
  scale_attn_weights = { fields.oneOf(true), true },
  scale_attn_by_inverse_layer_idx = { fields.oneOf(false), false },
}

---Goes through the weights in the order of `model:parameters()`. The matrices of a block are saved
---as inputs x outputs, the transpose of a Linear's.
---@param config table gt.nn.GPT's
---@param prefix string
---@param visit fun(name: string, shape: integer[], transposed: boolean?)
local function eachWeight(config, prefix, visit)
  local width, hidden = config.width, config.hidden or (4 * config.width)
  local function norm(name)
    visit(name .. ".weight", { width })
    visit(name .. ".bias", { width })
  end
  local function linear(name, inputs, outputs)
    visit(name .. ".weight", { inputs, outputs }, true)
    visit(name .. ".bias", { outputs })
  end
  visit(prefix .. "wte.weight", { config.vocabulary, width })
  visit(prefix .. "wpe.weight", { config.context, width })
  for i = 0, config.depth - 1 do
    local block = ("%sh.%d."):format(prefix, i)
    norm(block .. "ln_1")
    linear(block .. "attn.c_attn", width, 3 * width)
    linear(block .. "attn.c_proj", width, width)
    norm(block .. "ln_2")
    linear(block .. "mlp.c_fc", width, hidden)
    linear(block .. "mlp.c_proj", hidden, width)
  end
  norm(prefix .. "ln_f")
  if not config.tied then
    visit("lm_head.weight", { config.vocabulary, width })
  end
end

---@param config table config.json
---@param place string
---@return table config gt.nn.GPT's
function gpt2.configure(config, place)
  local given = fields.pick(place, config, RULES)
  local width = given.n_embd
  if width % given.n_head ~= 0 then
    errors.raise("%s: n_embd, %d, is no multiple of n_head, %d", place, width, given.n_head)
  end
  return {
    vocabulary = given.vocab_size,
    context = given.n_positions,
    width = width,
    hidden = given.n_inner,
    heads = given.n_head,
    depth = given.n_layer,
    epsilon = given.layer_norm_epsilon,
    tied = given.tie_word_embeddings,
  }
end

---@param config table gt.nn.GPT's
---@param weights gt.pretrained.Weights
---@param options { dropout: number? }
---@return nn.Module
function gpt2.build(config, weights, options)
  local prefix, taken, tensors = "", {}, weights.tensors
  for name in pairs(tensors) do
    prefix = name:sub(1, #PREFIX) == PREFIX and PREFIX or prefix
  end
  local head, embedding = tensors["lm_head.weight"], tensors[prefix .. "wte.weight"]
  if
    config.tied
    and head
    and (not embedding or head:type() == embedding:type() and head:equal(embedding))
  then
    tensors[prefix .. "wte.weight"], tensors["lm_head.weight"] = head, nil -- one matrix, two names
  end
  eachWeight(config, prefix, function(name, shape, transposed)
    local tensor = weights:take(name, shape)
    taken[#taken + 1] = transposed and tensor:t() or tensor
  end)
  weights:finish("%.attn%.bias$", "%.attn%.masked_bias$") -- the causal mask
  config.dropout, config.init = options.dropout, false
  local model = gt.nn.GPT(config)
  for i, parameter in ipairs((model:parameters())) do
    parameter:copy(taken[i])
  end
  return model
end

---@param op string
---@param folder string
---@param model any a gt.nn.GPT
---@param endOfText? integer
function gpt2.save(op, folder, model, endOfText)
  local config, parameters, tensors, count = model.config, model:parameters(), {}, 0
  if
    config.rotary
    or config.gated
    or config.activation
    or config.norm ~= "layer"
    or not config.bias
  then
    local message = "%s: GPT-2's format has no place for the options rotary, gated, activation, "
      .. "norm and bias; torch.save keeps any model"
    errors.raise(message, op)
  end
  eachWeight(config, PREFIX, function(name, shape, transposed)
    count = count + 1
    local tensor = parameters[count]
    tensor = tensor and transposed and tensor:dim() == 2 and tensor:t() or tensor
    if not tensor or table.concat(tensor:size():totable(), "x") ~= table.concat(shape, "x") then
      errors.raise("%s: the model no longer has GPT-2's layers, from '%s' on", op, name)
    end
    tensors[name] = tensor
  end)
  if count ~= #parameters then
    errors.raise("%s: the model has %d tensors of weights; GPT-2 has %d", op, #parameters, count)
  end
  text.makeFolder(op, folder)
  gt.io.writeSafetensors(folder .. "/model.safetensors", tensors, { format = "pt" })
  text.writeJson(op, folder .. "/config.json", {
    model_type = "gpt2",
    architectures = { "GPT2LMHeadModel" },
    activation_function = "gelu_new",
    vocab_size = config.vocabulary,
    n_positions = config.context,
    n_embd = config.width,
    n_inner = config.hidden or nil,
    n_head = config.heads,
    n_layer = config.depth,
    layer_norm_epsilon = config.epsilon,
    tie_word_embeddings = config.tied,
    attn_pdrop = config.dropout,
    embd_pdrop = config.dropout,
    resid_pdrop = config.dropout,
    bos_token_id = endOfText and endOfText - 1,
    eos_token_id = endOfText and endOfText - 1,
  })
end

return gpt2
