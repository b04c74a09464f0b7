<?xml version="1.0" encoding="UTF-8"?>
<!-- SPDX-License-Identifier: MIT -->
<!--
  RECONSTRUCTED templates in the style of the Shanghai Stock Exchange's Level-2 feed (LDDS).

  They were pieced together from third parties' descriptions, without the exchange's document,
  template file or traffic, and are not known to be compatible with the exchange. For a real feed,
  load the file that the exchange supplies. docs/fast.md says what is inferred.

  Prices and quantities have 3 implied decimals, and TradeMoney has 5. Times are HHMMSScc.
-->
<templates xmlns="http://www.fixprotocol.org/ns/fast/td/1.1">
  <!-- Trades. Reported withdrawn in July 2024, in favour of 5803. -->
  <template name="UA3201" id="3201">
    <string name="MessageType" id="35"><constant value="UA3201"/></string>
    <int32 name="DataStatus" id="10121" presence="optional"><default/></int32>
    <int32 name="TradeIndex" id="10011"><increment/></int32>
    <int32 name="TradeChannel" id="10115"><copy/></int32>
    <string name="SecurityID" id="48" presence="optional"><copy/></string>
    <int32 name="TradeTime" id="10013" presence="optional"><copy/></int32>
    <int32 name="TradePrice" id="10014" presence="optional"><default/></int32>
    <int64 name="TradeQty" id="10015" presence="optional"><default/></int64>
    <int64 name="TradeMoney" id="10016" presence="optional"><default/></int64>
    <int64 name="BuyNo" id="10179" presence="optional"><default/></int64>
    <int64 name="SellNo" id="10180" presence="optional"><default/></int64>
    <string name="BSFlag" id="10192" presence="optional"><default/></string>
    <int64 name="BizIndex" id="10021" presence="optional"><default/></int64>
  </template>

  <!-- Orders, reported withdrawn likewise. OrderType is A or D, and BSFlag B or S. -->
  <template name="UA5801" id="5801">
    <string name="MessageType" id="35"><constant value="UA5801"/></string>
    <int32 name="DataStatus" id="10121" presence="optional"><default/></int32>
    <int32 name="OrderIndex" id="10011"><increment/></int32>
    <int32 name="Channel" id="10115"><copy/></int32>
    <string name="SecurityID" id="48" presence="optional"><copy/></string>
    <int32 name="OrderTime" id="10013" presence="optional"><copy/></int32>
    <string name="OrderType" id="10022" presence="optional"><copy/></string>
    <int64 name="OrderNO" id="10023" presence="optional"><default/></int64>
    <int32 name="Price" id="44" presence="optional"><default/></int32>
    <int64 name="Qty" id="39" presence="optional"><default/></int64>
    <string name="BSFlag" id="10192" presence="optional"><default/></string>
    <int64 name="BizIndex" id="10021" presence="optional"><default/></int64>
  </template>

  <!-- Orders and trades, merged. Type is A, D, S or T. -->
  <template name="UA5803" id="5803">
    <string name="MessageType" id="35"><constant value="UA5803"/></string>
    <int64 name="BizIndex" id="10021"><increment/></int64>
    <int32 name="Channel" id="10115"><copy/></int32>
    <string name="SecurityID" id="48" presence="optional"><copy/></string>
    <int32 name="TickTime" id="10013" presence="optional"><copy/></int32>
    <string name="Type" id="10022" presence="optional"><copy/></string>
    <int64 name="BuyOrderNO" id="10023" presence="optional"><default/></int64>
    <int64 name="SellOrderNO" id="10024" presence="optional"><default/></int64>
    <int32 name="Price" id="44" presence="optional"><default/></int32>
    <int64 name="Qty" id="39" presence="optional"><default/></int64>
    <int64 name="TradeMoney" id="10016" presence="optional"><default/></int64>
    <string name="BSFlag" id="10192" presence="optional"><default/></string>
  </template>
</templates>
