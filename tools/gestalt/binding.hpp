#pragma once

// How the commands show scenes, and what a binding model says of them.

#include "attention.hpp"
#include "showing.hpp"

#include <gestalt/models/binding/model.hpp>

namespace gestalt::command {

inline std::string attribute_words(const std::vector<binding::Attribute>& attributes) {
  return name(attributes.at(0)) + (attributes.size() > 1 ? " and " + name(attributes[1]) : "");
}

/// A line for each object.
inline Html answer_in_words(const binding::Answer& answer, const std::vector<binding::Attribute>& attributes,
                            const binding::Design& design) {
  constexpr std::array levels{"dark", "dim", "light", "bright"}, turns{"up", "left", "down", "right"};
  std::string words;
  for (std::size_t i = 0; i < answer.size(); ++i) {
    if (i > 0) words += i % attributes.size() == 0 ? "\n" : ", ";
    switch (attributes[i % attributes.size()]) {
      case binding::Identity: words += name(design.kinds.at(answer[i])); break;
      case binding::Luminance: words += levels.at(answer[i]); break;
      case binding::Orientation: words += turns.at(answer[i]); break;
      case binding::Location: words += text("cell ", answer[i] + 1); break;
    }
  }
  return lines(words);
}

/// A row for each of the first scenes: the picture, what each part of the model says, and the right answer.
inline Html scene_table(const binding::Model& model, const binding::Wardrobe& wardrobe,
                        std::span<const binding::Scene> all, Index most_rows) {
  const binding::Design& design = model.settings.design;
  const std::vector<binding::Scene> scenes(all.begin(), all.begin() + std::min(most_rows, std::ssize(all)));
  const std::vector<Index> numbers = counting(std::ssize(scenes));
  const Tensor pictures = paint(design, wardrobe, scenes, numbers);
  const auto answers = model.answers(pictures);
  std::vector<std::string> headings{"Scene"};
  for (const binding::Part& part : model.parts) {
    const bool pathway = part.cell.role == binding::Role::Pathway;
    headings.push_back(pathway ? text("The ", name(part.cell.attributes[0]), " pathway says") : "Bound together");
  }
  headings.emplace_back("The truth");
  std::vector<std::vector<Html>> rows;
  for (const Index i : numbers) {
    std::vector<Html>& row = rows.emplace_back();
    row.push_back(inline_image(in_white(entry_of(pictures, i)), text("Scene ", i + 1), 210));
    for (std::size_t part = 0; part < model.parts.size(); ++part) {
      const binding::Readout& readout = model.parts[part].network.readout;
      row.push_back(answer_in_words(answers[part][i], readout.question().attributes, design) +
                    tag("div", tag("b", readout.is_right(answers[part][i], scenes[i]) ? "✓ correct" : "✗ wrong")));
    }
    const binding::Question& last = model.parts.back().network.readout.question();
    row.push_back(answer_in_words(last.answer(scenes[i]), last.attributes, design));
  }
  return table(headings, rows);
}

inline std::string about_answers(const binding::Cell& cell) {
  return text("A pathway lists one attribute of all the objects, in the order of their ", name(cell.map),
              ". Cells count row by row, and an orientation says where an object's top points. ",
              cell.role == binding::Role::Pair ? "The bound answer is a set, so its order does not matter. " : "",
              "An answer is right only if every object in it is.");
}

}  // namespace gestalt::command
