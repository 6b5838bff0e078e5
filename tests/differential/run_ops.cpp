// Usage: run_ops CASES.json INPUTS.pt RESULTS.safetensors. Gestalt's side of compare.py.

#include <gestalt/gestalt.hpp>
#include <gestalt/io/format.hpp>
#include <gestalt/io/npy.hpp>
#include <gestalt/io/weights.hpp>

#include <iostream>

namespace gestalt::tests {
namespace {

/// An op's tensors, and its other arguments by name.
struct Call {
  std::vector<Tensor> tensors;
  Json options;

  Tensor operator[](std::size_t i) const { return i < tensors.size() ? tensors[i] : Tensor(); }
  double real(const char* key) const { return options.at(key); }
  Index whole(const char* key) const { return options.at(key); }
  Shape list(const char* key) const { return {options.at(key).begin(), options.at(key).end()}; }
  Size2 size(const char* key) const { return {list(key)[0], list(key)[1]}; }
  ReducedAxes kept() const { return options.at("keepdim") == true ? keep_axes : ReducedAxes::Drop; }
  PoolOptions pool() const { return {size("kernel_size"), size("stride"), size("padding")}; }
  Reduction reduction() const {
    if (options.at("reduction") == "none") return Reduction::None;
    return options.at("reduction") == "sum" ? Reduction::Sum : Reduction::Mean;
  }
};

#define GESTALT_OP(name, result) {name, [](const Call& x) { return (result); }}

// clang-format off
const std::map<std::string, Tensor (*)(const Call&)> ops{
    GESTALT_OP("add", x[0] + x[1]), GESTALT_OP("sub", x[0] - x[1]), GESTALT_OP("mul", x[0] * x[1]),
    GESTALT_OP("div", x[0] / x[1]), GESTALT_OP("neg", -x[0]), GESTALT_OP("maximum", maximum(x[0], x[1])),
    GESTALT_OP("minimum", minimum(x[0], x[1])), GESTALT_OP("greater", greater(x[0], x[1])),
    GESTALT_OP("eq", equal(x[0], x[1])), GESTALT_OP("where", where(x[0], x[1], x[2])),
    GESTALT_OP("clamp", clamp(x[0], x.real("min"), x.real("max"))), GESTALT_OP("abs", abs(x[0])),
    GESTALT_OP("sign", sign(x[0])), GESTALT_OP("square", square(x[0])), GESTALT_OP("sqrt", sqrt(x[0])),
    GESTALT_OP("pow", pow(x[0], x.real("exponent"))), GESTALT_OP("exp", exp(x[0])), GESTALT_OP("log", log(x[0])),
    GESTALT_OP("sin", sin(x[0])), GESTALT_OP("cos", cos(x[0])), GESTALT_OP("relu", relu(x[0])),
    GESTALT_OP("sigmoid", sigmoid(x[0])), GESTALT_OP("tanh", tanh(x[0])),
    GESTALT_OP("softmax", softmax(x[0], x.whole("dim"))), GESTALT_OP("log_softmax", log_softmax(x[0], x.whole("dim"))),
    GESTALT_OP("dropout", dropout(x[0], x.real("p"))), GESTALT_OP("double", x[0].to(float64)),

    GESTALT_OP("sum", sum(x[0], x.list("dim"), x.kept())), GESTALT_OP("mean", mean(x[0], x.list("dim"), x.kept())),
    GESTALT_OP("norm", norm(x[0], x.list("dim"), x.kept())), GESTALT_OP("amax", max(x[0], x.whole("dim"), x.kept())),
    GESTALT_OP("amin", min(x[0], x.whole("dim"), x.kept())), GESTALT_OP("argmax", argmax(x[0], x.whole("dim"))),

    GESTALT_OP("reshape", reshape(x[0], x.list("shape"))), GESTALT_OP("flatten", flatten(x[0])),
    GESTALT_OP("permute", permute(x[0], x.list("dims"))), GESTALT_OP("broadcast_to", broadcast_to(x[0], x.list("size"))),
    GESTALT_OP("transpose", transpose(x[0], x.whole("dim0"), x.whole("dim1"))),
    GESTALT_OP("slice", slice(x[0], x.whole("dim"), x.whole("start"), x.whole("end"), x.whole("step"))),
    GESTALT_OP("cat", concatenate(x.tensors, x.whole("dim"))), GESTALT_OP("stack", stack(x.tensors)),
    GESTALT_OP("one_hot", one_hot(x[0], x.whole("num_classes"))),

    GESTALT_OP("linear", linear(x[0], x[1], x[2])), GESTALT_OP("matmul", matmul(x[0], x[1])),
    GESTALT_OP("conv2d", conv2d(x[0], x[1], x[2], {x.size("stride"), x.size("padding"), x.size("dilation"), x.whole("groups")})),
    GESTALT_OP("conv_transpose2d", conv_transpose2d(x[0], x[1], x[2],
               {x.size("stride"), x.size("padding"), x.size("output_padding"), x.size("dilation"), x.whole("groups")})),
    GESTALT_OP("max_pool2d", max_pool2d(x[0], x.pool())), GESTALT_OP("avg_pool2d", avg_pool2d(x[0], x.pool())),
    GESTALT_OP("global_avg_pool2d", global_avg_pool2d(x[0])), GESTALT_OP("global_max_pool2d", global_max_pool2d(x[0])),
    GESTALT_OP("batch_norm", batch_norm(x[0], x[1].clone(), x[2].clone(), x[3], x[4], {x.options.at("training") == true})),

    GESTALT_OP("l1_loss", l1_loss(x[0], x[1], x.reduction())), GESTALT_OP("mse_loss", mse_loss(x[0], x[1], x.reduction())),
    GESTALT_OP("cross_entropy", cross_entropy(x[0], x[1], {x.real("label_smoothing"), x.reduction()})),
    GESTALT_OP("binary_cross_entropy", binary_cross_entropy(x[0], x[1], x.reduction())),
    GESTALT_OP("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits(x[0], x[1], x.reduction()))};
// clang-format on

/// Adds the result as "NUMBER", and the gradient of its input i as "NUMBER.i".
void run_case(const std::string& number, const Json& asked, const StateDict& given, StateDict& results) {
  const auto take = [&](const std::string& name) {
    const Tensor x = given.at(number + "/" + name);
    return asked.at("channels_last").contains(name) ? x.in(Layout::ChannelsLast) : x;
  };
  Call call{{}, asked.at("options")};
  while (call.tensors.size() < asked.at("inputs")) call.tensors.push_back(take(text(call.tensors.size())));
  std::vector<Tensor> wanted;
  for (const Json& i : asked.at("wanted")) wanted.push_back(call[i].requires_grad());
  const Tensor y = results[number] = ops.at(asked.at("op"))(call);
  if (wanted.empty()) return;
  for (std::size_t i = 0; const Tensor& gradient : grad(y, wanted, {.error = take("error")}))
    results[text(number, '.', asked.at("wanted")[i++])] = gradient;
}

}  // namespace
}  // namespace gestalt::tests

int main(int argc, char** argv) try {
  using namespace gestalt;
  require(argc == 4, "usage: run_ops CASES.json INPUTS.pt RESULTS.safetensors");
  const Json cases = Json::parse(read_file(argv[1]));
  const StateDict given = load_weights(argv[2]);
  TensorFile results;  // a refusal goes into the metadata
  for (const auto& [number, asked] : cases.items()) {
    try {
      tests::run_case(number, asked, given, results.tensors);
    } catch (const Error& refusal) {
      results.metadata[number] = refusal.what();
    }
  }
  for (auto& [name, tensor] : results.tensors) tensor = tensor.detach();
  save_safetensors(argv[3], results);
  for (const auto& [name, tensor] : results.tensors) {
    if (name.ends_with("00")) save_npy(text(argv[3], name, ".npy"), tensor);  // a few, for NumPy to read
  }
  for (const Isa isa : supported_isas()) std::cout << isa << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
