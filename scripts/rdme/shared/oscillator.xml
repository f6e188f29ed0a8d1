<?xml version="1.0" encoding="UTF-8"?>
<!-- A genetic oscillator, with the rates of Vilar, Kueh, Barkai and Leibler, PNAS 99, 5988 (2002). Their hour is a second here. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1">
  <model id="oscillator" substanceUnits="item" extentUnits="item" timeUnits="second">
    <listOfCompartments><compartment id="cell" constant="true"/></listOfCompartments>
    <listOfSpecies>
      <species id="A" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="R" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="C" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="Ma" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="Mr" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="Da" compartment="cell" initialAmount="1" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="Dr" compartment="cell" initialAmount="1" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="Pa" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="Pr" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfReactions>
      <reaction id="bind_a" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Da" stoichiometry="1" constant="true"/><speciesReference species="A" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Pa" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>1</cn><ci>Da</ci><ci>A</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="free_a" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Pa" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Da" stoichiometry="1" constant="true"/><speciesReference species="A" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>50</cn><ci>Pa</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="bind_r" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Dr" stoichiometry="1" constant="true"/><speciesReference species="A" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Pr" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>1</cn><ci>Dr</ci><ci>A</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="free_r" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Pr" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Dr" stoichiometry="1" constant="true"/><speciesReference species="A" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>100</cn><ci>Pr</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="copy_a" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Da" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Da" stoichiometry="1" constant="true"/><speciesReference species="Ma" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>50</cn><ci>Da</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="copy_a_bound" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Pa" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Pa" stoichiometry="1" constant="true"/><speciesReference species="Ma" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>500</cn><ci>Pa</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="copy_r" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Dr" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Dr" stoichiometry="1" constant="true"/><speciesReference species="Mr" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>0.01</cn><ci>Dr</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="copy_r_bound" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Pr" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Pr" stoichiometry="1" constant="true"/><speciesReference species="Mr" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>50</cn><ci>Pr</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="make_a" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Ma" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Ma" stoichiometry="1" constant="true"/><speciesReference species="A" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>50</cn><ci>Ma</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="make_r" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Mr" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="Mr" stoichiometry="1" constant="true"/><speciesReference species="R" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>5</cn><ci>Mr</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="capture" reversible="false" fast="false">
        <listOfReactants><speciesReference species="A" stoichiometry="1" constant="true"/><speciesReference species="R" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="C" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>2</cn><ci>A</ci><ci>R</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="release" reversible="false" fast="false">
        <listOfReactants><speciesReference species="C" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="R" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>1</cn><ci>C</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="lose_ma" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Ma" stoichiometry="1" constant="true"/></listOfReactants>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>10</cn><ci>Ma</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="lose_mr" reversible="false" fast="false">
        <listOfReactants><speciesReference species="Mr" stoichiometry="1" constant="true"/></listOfReactants>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>0.5</cn><ci>Mr</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="lose_a" reversible="false" fast="false">
        <listOfReactants><speciesReference species="A" stoichiometry="1" constant="true"/></listOfReactants>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>1</cn><ci>A</ci></apply></math></kineticLaw>
      </reaction>
      <reaction id="lose_r" reversible="false" fast="false">
        <listOfReactants><speciesReference species="R" stoichiometry="1" constant="true"/></listOfReactants>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>0.2</cn><ci>R</ci></apply></math></kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
