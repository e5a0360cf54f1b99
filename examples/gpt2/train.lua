-- Trains GPT-2 on a text file, from scratch or from pretrained weights. Run again with the same
-- options, it goes on from its last checkpoint.
--
--   gtrun examples/gpt2/train.lua TEXT [--out DIR] [--model openai-community/gpt2] [--steps 2000]
--   mpirun -n 4 gtrun examples/gpt2/train.lua TEXT

require("nn")
require("optim")
local gt = require("gt")
local lapp = require("pl.lapp")

local opt = lapp([[
Trains GPT-2 on a text file, on GPUs where there are some.
  <text> (string)                 the file; its last twentieth is kept for validation
  --out (default 'gpt2-out')      folder for the model, the checkpoint and TensorBoard's log
  --model (optional string)       fine-tune this folder, or this name on the Hugging Face Hub
  --tokenizer (optional string)   likewise; by default the model's, or else one token a byte
  --depth (default 6)             blocks of a new model
  --width (default 384)           its features
  --heads (default 6)             its attention heads
  --context (default 256)         tokens in a sequence
  --batch (default 32)            sequences in a step, over all processes
  --steps (default 2000)          steps in all
  --rate (optional number)        the peak learning rate: 1e-3, or 5e-5 when fine-tuning
  --dropout (default 0.1)         the share of activations to drop
  --every (default 250)           steps between validations, each followed by a checkpoint
  --precision (optional string)   float, or bfloat16, the default on a GPU that has it
  --seed (default 1)              for the weights, the order of the text and dropout
  --deterministic                 repeat bit for bit on a GPU too
  --cpu                           stay on the CPU
]])
for _, name in ipairs({ "depth", "width", "heads", "context", "batch", "steps", "every" }) do
  lapp.assert(opt[name] >= 1 and opt[name] % 1 == 0, "--" .. name .. " takes a whole number from 1")
end

local WARMUP_SHARE, WEIGHT_DECAY, LARGEST_NORM = 0.05, 0.1, 1
local VALIDATION_SHARE, VALIDATION_BATCHES, STEPS_PER_REPORT = 0.05, 16, 10
local MOST_SEQUENCES = 1 << 21 -- they start at every token, unless that makes too many to shuffle

local rank, ranks = gt.dist.init({ cpu = opt.cpu })
local onGpu = not opt.cpu and pcall(require, "cunn")
local generation = onGpu and cutorch.getDeviceProperties().major -- 0 on a host-backed device
local preferred = onGpu and (generation >= 8 or generation == 0) and "bfloat16" or "float"
local kind = ({ float = "Float", bfloat16 = "BFloat16" })[opt.precision or preferred]
lapp.assert(kind, "--precision takes float or bfloat16")
lapp.assert(opt.batch >= ranks, "--batch takes at least one sequence for each process")
local tensorType = "torch." .. (onGpu and "Cuda" .. kind:gsub("^Float", "") or kind) .. "Tensor"
local indexType = onGpu and "torch.CudaLongTensor" or "torch.LongTensor"
gt.setDeterministic(opt.deterministic)

local tokenizer = (opt.tokenizer or opt.model)
    and gt.pretrained.tokenizer(opt.tokenizer or opt.model, { quiet = rank > 1 })
  or gt.pretrained.byteTokenizer()

---@return torch.Tensor tokens
local function readText()
  local text = assert(require("pl.utils").readfile(opt.text, true))
  if text:find("^\xff\xfe") or text:find("^\xfe\xff") then
    error(opt.text .. " is in UTF-16; save it as UTF-8", 0)
  end
  local tokens = tokenizer:encode((text:gsub("^\u{feff}", "")))
  local least = 2 * (opt.context + opt.batch) + 1
  if tokens:nElement() < least then
    local message = "%s has %d tokens, and this --context and --batch need %d"
    error(message:format(opt.text, tokens:nElement(), least), 0)
  end
  return tokens
end

---@param tokens torch.Tensor
---@param stride integer tokens from the start of one sequence to the next
---@return torch.Tensor[] views of the sequences, and of the same moved on by a token
local function sequences(tokens, stride)
  local windows = tokens:unfold(1, opt.context + 1, stride)
  return { windows:narrow(2, 1, opt.context), windows:narrow(2, 2, opt.context) }
end

---@return any model a gt.nn.GPT
local function makeModel()
  if opt.model then
    return (gt.pretrained.model(opt.model, { dropout = opt.dropout, quiet = rank > 1 }))
  end
  torch.setdefaulttensortype("torch.FloatTensor")
  return gt.nn.GPT({
    vocabulary = tokenizer.size,
    context = opt.context,
    width = opt.width,
    heads = opt.heads,
    depth = opt.depth,
    dropout = opt.dropout,
  })
end

local tokens = readText()
local kept = math.max(math.floor(VALIDATION_SHARE * tokens:size(1)), opt.context + 1)
local validationSet = sequences(tokens:sub(-kept, -1), opt.context)
local loader = gt.data.loader({
  tensors = sequences(tokens:sub(1, -kept - 1), 1 + tokens:size(1) // MOST_SEQUENCES),
  types = { indexType, indexType },
  batchSize = opt.batch,
  dropLast = true,
  seed = opt.seed,
  rank = rank,
  ranks = ranks,
})

torch.manualSeed(opt.seed)
local net = makeModel()
-- With 16-bit weights the optimiser keeps a float copy, which starts from the unrounded ones.
local optimState = { master = kind ~= "Float" and net:getParameters() or nil }
net:type(tensorType)
local longest = net.config.context
lapp.assert(opt.context <= longest, ("--context takes at most %d with this model"):format(longest))
lapp.assert(tokenizer.size <= net.config.vocabulary, "--tokenizer has more tokens than the model")
torch.manualSeed(opt.seed + rank) -- each process drops other activations

local model = gt.dist.DataParallel(net)
local parameters, gradients = model:getParameters()
local peak = opt.rate or opt.model and 5e-5 or 1e-3
local rateAt = gt.schedule.cosine({
  rate = peak,
  floor = peak / 10,
  warmup = math.floor(WARMUP_SHARE * opt.steps),
  steps = opt.steps,
})
local config = {
  beta2 = 0.95,
  weightDecay = WEIGHT_DECAY,
  groups = { { parameters = gt.nn.vectors(net), weightDecay = 0 } },
}

local checkpoint = paths.concat(opt.out, "checkpoint.t7")
local setup = ("%d tokens that sum to %d; %s of %d weights with %d heads; batches of %dx%d"):format(
  tokens:size(1),
  tokens:sum(),
  opt.model or "a new model",
  parameters:nElement(),
  net.config.heads,
  opt.batch,
  opt.context
)
local run = { model = net, optim = optimState, data = loader, step = 0, setup = setup }
if paths.filep(checkpoint) then
  local saved = gt.checkpoint.read(checkpoint).setup
  if saved ~= setup then
    error(("%s is of another run (%s); give another --out"):format(checkpoint, saved), 0)
  end
  gt.checkpoint.restore(checkpoint, run)
  lapp.assert(run.step <= opt.steps, ("--steps is below the %d already taken"):format(run.step))
elseif paths.filep(paths.concat(opt.out, "model.safetensors")) then
  lapp.error("--out would overwrite a model that has no checkpoint", true)
end

---@return torch.Tensor loss of this process's share of the batch, still on the device
---@return torch.Tensor norm of the gradient before clipping, likewise
---@return integer count of the sequences in that share
local function trainStep()
  local batch, inputs, targets = loader:next()
  local example = { inputs, targets }
  local loss, norm ---@type torch.Tensor, torch.Tensor
  config.learningRate = rateAt(run.step)
  optim.adamw(function()
    gradients:zero()
    loss = model:forward(example)
    model:backward(example)
    norm = gt.clipGradNorm(gradients, LARGEST_NORM)
    return loss, gradients
  end, parameters, config, run.optim)
  return loss, norm, batch.count
end

---@return number loss
local function validate()
  local count = math.min(validationSet[1]:size(1), VALIDATION_BATCHES * opt.batch)
  local first, own = gt.dist.share(count)
  local size, total = math.ceil(opt.batch / ranks), 0
  local targets = validationSet[2]:narrow(1, first, own):split(size)
  net:evaluate()
  for i, inputs in ipairs(validationSet[1]:narrow(1, first, own):split(size)) do
    local example = { inputs:contiguous():type(indexType), targets[i]:contiguous():type(indexType) }
    total = total + net:forward(example)[1] * inputs:size(1)
  end
  net:training()
  return gt.dist.mean(total / own, own)
end

local log = rank == 1 and gt.log.writer(paths.concat(opt.out, "log"), { from = run.step + 1 })
if log then
  local line = "%d tokens; %d weights in a %s; %d process(es), from step %d"
  print(line:format(tokens:size(1), parameters:nElement(), tensorType, ranks, run.step + 1))
end
local bar <close> = gt.log.progress(opt.steps, { start = run.step, quiet = rank > 1 })

net:training()
for step = run.step + 1, opt.steps do
  run.step = step
  local loss, norm, count = trainStep()
  local saving = step % opt.every == 0 or step == opt.steps
  -- Reading the loss waits for the GPU, so most steps leave it unread.
  local mean = (saving or step % STEPS_PER_REPORT == 0) and gt.dist.mean(loss[1], count) or nil
  if mean and (mean ~= mean or mean == math.huge) then
    error(("the loss is %s at step %d; try a lower --rate"):format(mean, step), 0)
  elseif mean and log then
    log:scalars({ ["loss/train"] = mean, rate = config.learningRate, norm = norm }, step)
  end
  if saving then
    local validation = validate()
    if log then
      log:scalar("loss/validation", validation, step)
      bar:print(("step %d: loss %.4f, validation loss %.4f"):format(step, mean, validation))
    end
    gt.checkpoint.save(checkpoint, run)
    if rank == 1 and step < opt.steps then
      gt.pretrained.save(opt.out, net, tokenizer)
    end
  end
  bar:update(step, { loss = mean })
end
if rank == 1 then -- also when a run was killed just after its last checkpoint
  gt.pretrained.save(opt.out, net, tokenizer)
end
